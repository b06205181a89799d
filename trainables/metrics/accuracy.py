"""What follows from the accuracy on each task, along the stream."""

from collections.abc import Sequence

import numpy as np

from trainables.metrics.sheet import ONE_STEP, Value
from trainables.training.scenarios import Scenario

AccuracyMatrix = Sequence[Sequence[float | None]]
"""`matrix[z][j]` is the accuracy on task j after training task z, and None for j > z. One row when joint."""


def average_accuracy(matrix: AccuracyMatrix) -> float:
    """The mean over the tasks seen, after the last: MC²'s FAA."""
    return float(np.mean([accuracy for accuracy in matrix[-1] if accuracy is not None]))


def average_forgetting(matrix: AccuracyMatrix, scenario: Scenario) -> float | None:
    """The mean fall over all tasks but the last; None for a single row."""
    if len(matrix) < 2:
        return None
    rows = np.array(matrix, float)[:, : len(matrix) - 1]
    return float(np.mean(scenario.before_forgetting(rows[:-1]) - rows[-1]))


def backward_transfer(accuracies: np.ndarray) -> Value:
    """The mean gain of an earlier task since it was learned, from the accuracy [z, j] on every task j after z."""
    earlier = len(accuracies) - 1
    return float(np.mean(accuracies[-1, :earlier] - accuracies.diagonal()[:earlier])) if earlier else ONE_STEP


def forward_transfer(accuracies: np.ndarray, untrained: np.ndarray) -> Value:
    """The mean gain of a task just before it is learned, over the untrained model's accuracy [j] on it."""
    later = np.arange(1, len(accuracies))
    return float(np.mean(accuracies[later - 1, later] - untrained[later])) if len(later) else ONE_STEP
