"""Matthews correlations between binary concepts, and the scores that condense them (appendix B)."""

import numpy as np

from trainables.evaluation.sheet import NO_TRUE_CONCEPTS, Undefined, Value

_EPSILON = 1e-6


def varying(states: np.ndarray) -> np.ndarray:
    """Which columns of `states` [n, C] are on somewhere and off somewhere."""
    return np.logical_and(states.any(0), ~states.all(0))


def mcc(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[A, B] from 0/1 columns [n, A] and [n, B]. A constant column gives 0."""
    first, second, n = first.astype(float), second.astype(float), len(first)
    a, b = first.sum(0), second.sum(0)
    scale = np.sqrt(np.outer(a * (n - a), b * (n - b)))
    covariance = n * (first.T @ second) - np.outer(a, b)
    return np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0)


def diagonalisation(matrix: np.ndarray) -> float:
    """1 − Σ |off-diagonal Φ| / C², for the MCC Φ of the C predicted concepts against each other."""
    return float(1 - (np.abs(matrix).sum() - np.abs(matrix.diagonal()).sum()) / matrix.size)


def row_divergence(matrix: np.ndarray) -> float:
    """The published "JSD" of the rows: JSD-R of the predicted-by-true MCC, and JSD-C of its transpose.

    It follows the paper's code, in which it is a symmetrised Kullback-Leibler divergence with unequal halves.
    Split the matrix into M⁺ = max(Φ, 0) and M⁻ = max(−Φ, 0). Normalise each row of length K to P, and let Q be
    the one-hot of its largest entry. Then S = Σ (P − Q) ln((P + ε) / (Q + ε)) / K, and the score is
    S(M⁺) / 4 + S(M⁻) / 2. The names are those of section 4.2; appendix B swaps them.
    """

    def from_one_hot(part: np.ndarray) -> float:
        totals = part.sum(1, keepdims=True)
        shares = np.divide(part, totals, out=np.zeros_like(part), where=totals > 0)
        ideal = np.eye(part.shape[1])[shares.argmax(1)] * (totals > 0)
        terms = (shares - ideal) * np.log((shares + _EPSILON) / (ideal + _EPSILON))
        return float(terms.sum()) / part.shape[1]

    return from_one_hot(matrix.clip(min=0)) / 4 + from_one_hot((-matrix).clip(min=0)) / 2


def correlation_scores(logits: np.ndarray, true: np.ndarray) -> dict[str, Value]:
    """From concept logits [n, C] and true concepts [n, R]."""
    on = logits > 0
    used = int(varying(on).sum())
    diag_s = diagonalisation(mcc(on, on)) if used > 1 else Undefined("fewer than two concepts ever switch")
    rows: Value = NO_TRUE_CONCEPTS if used else Undefined("no concept ever switches")
    columns = rows
    if used and varying(true).any():
        matrix = mcc(on, true)
        rows, columns = row_divergence(matrix), row_divergence(matrix.T)
    return {"diag_s": diag_s, "jsd_r": rows, "jsd_c": columns, "concepts_used": used}
