"""TAS and GCAS: how pure the k-medoids clusters of concept vectors are (appendix B of the CEM paper).

A score is the trapezoid mean of the homogeneity at five cluster counts. That follows the paper's code; its text
tries every count. The plain scores take one model's concept logits on test samples, as the text says. The
published ones take mixed embeddings of validation and test samples, each from the model just after its task.
"""

import hashlib
from functools import cached_property

import numpy as np

from trainables.evaluation.sheet import NO_TRUE_CONCEPTS, Undefined, Value

MOST_POINTS = 1500
MOST_STEPS = 32
"""Clustering takes time and memory in the square of the points, and would be done after every task."""

_CLUSTER_COUNTS = 5
_MOST_REMEMBERED = 2048
_remembered: dict[tuple[object, ...], list[np.ndarray]] = {}
"""Recent clusterings. Arms that share a seed share their untrained head, which is half the work."""


def clustered_rows(count: int) -> np.ndarray:
    """The rows to cluster, in order: all, or a random `MOST_POINTS` that are the same for every run."""
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_POINTS])


def clustered_steps(count: int) -> set[int]:
    """The steps of a stream after which to cluster: all, or `MOST_STEPS` evenly spaced ones up to the last."""
    return set(np.linspace(0, count - 1, min(count, MOST_STEPS)).round().astype(int).tolist())


class Points:
    """Vectors [n, d], whose Euclidean distances serve every prefix of them."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = vectors
        self._identity = (vectors.shape, vectors.dtype, hashlib.sha256(vectors.tobytes()).digest())

    def clusterings(self, n: int) -> list[np.ndarray]:
        """The cluster [n] of each of the first n points, at `linspace(2, n, 5)` clusters."""
        if (found := _remembered.get((*self._identity, n))) is None:
            if len(_remembered) >= _MOST_REMEMBERED:
                _remembered.clear()
            found = _remembered[*self._identity, n] = self._cluster(n)
        return found

    def _cluster(self, n: int) -> list[np.ndarray]:
        import kmedoids  # It imports scikit-learn where that is installed, which takes a second.

        distances = np.ascontiguousarray(self._distances[:n, :n])
        central = np.argsort(distances.sum(1, dtype=np.float64), kind="stable")
        found = []
        for count in np.linspace(2, n, _CLUSTER_COUNTS).astype(int):
            clusters = np.arange(n)
            if count < n:
                clusters = kmedoids.alternating(distances, central[:count], max_iter=300).labels
            # Equal vectors tell nothing apart, even when each is a medoid.
            found.append(clusters[self._first_equal[:n]].astype(np.int32))
        return found

    @cached_property
    def _first_equal(self) -> np.ndarray:
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(row.tobytes(), at) for at, row in enumerate(self.vectors)])

    @cached_property
    def _distances(self) -> np.ndarray:
        centred = self.vectors - self.vectors.mean(0, dtype=np.float64)
        squares = centred @ centred.T
        norms = squares.diagonal().copy()
        squares *= -2
        squares += norms
        squares += norms[:, None]
        distances = np.sqrt(squares.clip(min=0, out=squares), out=squares).astype(np.float32)
        # Rounding would set equal vectors slightly apart, and differently on each processor.
        return distances[np.ix_(self._first_equal, self._first_equal)]


def homogeneity(clusters: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 - H(label | cluster) / H(label) for each column of `labels` [n, m]; 1 for a constant column."""
    n, columns = labels.shape
    values, groups = int(labels.max()) + 1, int(clusters.max()) + 1
    x_log_x = np.arange(n + 1) * np.log(np.arange(n + 1).clip(min=1))
    cells = (np.arange(columns) * values + labels) * groups + clusters[:, None]
    counts = np.bincount(cells.ravel(), minlength=columns * values * groups).reshape(columns, values, groups)
    given = x_log_x[np.bincount(clusters)].sum() - x_log_x[counts].sum((1, 2))
    entropy = x_log_x[n] - x_log_x[counts.sum(2)].sum(1)
    return 1 - np.divide(given, entropy, out=np.zeros(columns), where=entropy > 0)


def alignment_scores(
    points: Points, tasks: np.ndarray, labels: np.ndarray, true: np.ndarray, *, count_constant: bool = False
) -> tuple[Value, Value]:
    """TAS and GCAS of the first `len(tasks)` points, whose true concepts are `true` [n, R].

    A constant true concept is left out, unless `count_constant`: the paper's code scores it as 1.
    """
    if len(tasks) < 3:
        few = Undefined("clustering needs three samples")
        return few, few
    clusterings = points.clusterings(len(tasks))

    def area(columns: np.ndarray) -> float:
        scores = [homogeneity(clusters, columns.astype(int)).mean() for clusters in clusterings]
        return float(np.trapezoid(scores)) / (_CLUSTER_COUNTS - 1)

    cells, varying = 2 * tasks + labels, true.any(0) & ~true.all(0)
    return (
        area(cells[:, None]) if np.ptp(cells) else Undefined("all samples have the same task and label"),
        area(true if count_constant else true[:, varying]) if varying.any() else NO_TRUE_CONCEPTS,
    )
