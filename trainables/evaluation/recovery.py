"""Concept recovery: whether each true concept has a predicted one of its own. Its AUCs count ties half."""

from dataclasses import dataclass

import numpy as np

from trainables.evaluation.correlation import varying

UNMATCHED = -1
_COLUMNS_AT_ONCE = 256


@dataclass(frozen=True)
class Recovery:
    """Each array has an entry for each true concept."""

    predicted: np.ndarray
    """The predicted concept that it is matched to, or `UNMATCHED`."""
    signs: np.ndarray
    scores: np.ndarray
    """The signed 2 AUC - 1 on the test samples; 0 if no predicted concept was left; NaN if it is constant."""


def recover(
    val_logits: np.ndarray, val_true: np.ndarray, test_logits: np.ndarray, test_true: np.ndarray
) -> Recovery:
    """Match and fix signs on validation samples, and score on test samples. Logits are [n, C], truth [n, R]."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, as in `_ranks`.

    usable = varying(val_true) & varying(test_true)
    val = 2 * auc_matrix(val_logits, val_true[:, usable]) - 1
    test = 2 * auc_matrix(test_logits, test_true[:, usable]) - 1
    rows, columns = linear_sum_assignment(np.abs(val), maximize=True)
    matched = np.flatnonzero(usable)[columns]
    predicted, signs = np.full(len(usable), UNMATCHED), np.ones(len(usable), int)
    predicted[matched], signs[matched] = rows, np.where(val[rows, columns] < 0, -1, 1)
    scores = np.where(usable, 0.0, np.nan)
    scores[matched] = signs[matched] * test[rows, columns]
    return Recovery(predicted, signs, scores)


def taught(true: np.ndarray, tasks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which true concepts [n, R] equal the label on every sample of some task."""
    equal = true == labels[:, None]
    return np.any([equal[tasks == task].all(0) for task in np.unique(tasks)], axis=0)


def mean_fall(scores: np.ndarray) -> float | None:
    """From scores [steps, concepts] with NaN where there is none: the mean of each one's best minus its last.

    A concept counts when it has a last score and an earlier one.
    """
    counted = ~np.isnan(scores[-1]) & ~np.isnan(scores[:-1]).all(0)
    if not counted.any():
        return None
    return float(np.mean(np.nanmax(scores[:, counted], axis=0) - scores[-1, counted]))


def auc_matrix(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[C, R] for every pair of a column of `scores` [n, C] and one of `truth` [n, R]; NaN if that is constant."""
    return _from_rank_sums(_ranks(scores) @ truth.astype(float), truth.sum(0), len(truth))


def auc_by_column(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[C] for each column of `scores` [n, C] against the same column of `truth`; NaN if that is constant.

    Labels below 0 are left out.
    """
    positives, known = (truth > 0).sum(0), truth >= 0
    scores = scores if known.all() else np.where(known, scores, np.nan)  # These are sorted last.
    sums, wanted = np.zeros(truth.shape[1]), np.flatnonzero((positives > 0) & (positives < known.sum(0)))
    for start in range(0, len(wanted), _COLUMNS_AT_ONCE):
        columns = wanted[start : start + _COLUMNS_AT_ONCE]
        values, present = np.ascontiguousarray(scores[:, columns].T, np.float32), truth[:, columns].T > 0
        # Only the positives' ranks count, and finding them in the sorted values is much faster than ranking all.
        for column, ordered, row, is_positive in zip(columns, np.sort(values), values, present, strict=True):
            below, up_to = (
                ordered.searchsorted(row[is_positive]),
                ordered.searchsorted(row[is_positive], "right"),
            )
            sums[column] = (below + up_to + 1).sum() / 2
    return _from_rank_sums(sums, positives, known.sum(0))


def _ranks(scores: np.ndarray) -> np.ndarray:
    """[C, n]"""
    from scipy.stats import rankdata  # Slow to import, and stored metrics do not need it.

    return rankdata(np.ascontiguousarray(scores.T, np.float32), axis=1).astype(float)


def _from_rank_sums(sums: np.ndarray, positives: np.ndarray, n: int | np.ndarray) -> np.ndarray:
    pairs = positives * (n - positives)
    wins = sums - positives * (positives + 1) / 2
    return np.divide(wins, pairs, out=np.full(sums.shape, np.nan), where=pairs > 0)
