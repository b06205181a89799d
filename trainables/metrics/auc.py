"""Areas under ROC curves, many at once, from rank sums. Ties count half."""

import numpy as np

_COLUMNS_AT_ONCE = 256


def auc_matrix(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[C, R] for every pair of a column of `scores` [n, C] and one of `truth` [n, R]; NaN if that is constant."""
    return _from_rank_sums(_ranks(scores) @ truth.astype(float), truth.sum(0), len(truth))


def auc_by_column(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[C] for each column of `scores` [n, C] against the same column of `truth`; NaN if that is constant."""
    positives = truth.sum(0)
    sums, wanted = np.zeros(truth.shape[1]), np.flatnonzero((positives > 0) & (positives < len(truth)))
    for start in range(0, len(wanted), _COLUMNS_AT_ONCE):
        columns = wanted[start : start + _COLUMNS_AT_ONCE]
        sums[columns] = (_ranks(scores[:, columns]) * truth[:, columns].T).sum(1)
    return _from_rank_sums(sums, positives, len(truth))


def _ranks(scores: np.ndarray) -> np.ndarray:
    """[C, n]"""
    from scipy.stats import rankdata  # Slow to import, and stored metrics do not need it.

    return rankdata(np.ascontiguousarray(scores.T, np.float32), axis=1).astype(float)


def _from_rank_sums(sums: np.ndarray, positives: np.ndarray, n: int) -> np.ndarray:
    pairs = positives * (n - positives)
    wins = sums - positives * (positives + 1) / 2
    return np.divide(wins, pairs, out=np.full(sums.shape, np.nan), where=pairs > 0)
