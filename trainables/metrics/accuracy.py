"""Accuracy on each task, and what follows from it along the stream."""

from collections.abc import Sequence

import numpy as np

from datagen.source import Kind

AccuracyMatrix = Sequence[Sequence[float | None]]
"""`matrix[z][j]` is the accuracy on task j after training task z, and None for j > z. One row when joint."""


def task_accuracies(
    predictions: np.ndarray, labels: np.ndarray, tasks: np.ndarray, kind: Kind
) -> list[float]:
    """For tasks 0 to the last present: balanced accuracy when binary, plain accuracy for classes."""
    correct = predictions == labels
    if kind == "classes":
        return (np.bincount(tasks, correct) / np.bincount(tasks)).tolist()
    cells, size = 2 * tasks + labels, 2 * (int(tasks.max()) + 1)
    hits, counts = (np.bincount(cells, weights, size).reshape(-1, 2) for weights in (correct, None))
    return ((hits / counts.clip(min=1)).sum(1) / (counts > 0).sum(1)).tolist()


def average_accuracy(matrix: AccuracyMatrix) -> float:
    """The mean over the tasks seen, after the last: MC²'s FAA."""
    return float(np.mean([accuracy for accuracy in matrix[-1] if accuracy is not None]))


def average_forgetting(matrix: AccuracyMatrix, kind: Kind) -> float | None:
    """The mean fall over all tasks but the last; None for a single row.

    A binary task falls from its best earlier accuracy. Classes fall from the accuracy when learned (MC²'s AF).
    """
    if len(matrix) < 2:
        return None
    rows = np.array(matrix, float)[:, : len(matrix) - 1]
    before = np.nanmax(rows[:-1], axis=0) if kind == "binary" else np.diagonal(rows)
    return float(np.mean(before - rows[-1]))
