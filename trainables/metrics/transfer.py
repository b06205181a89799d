"""Forward and backward transfer. Both take the accuracy [z, j] on every task j after each task z so far."""

import numpy as np

from trainables.metrics.sheet import ONE_STEP, Value


def backward_transfer(accuracies: np.ndarray) -> Value:
    """The mean gain of an earlier task, from when it was learned until now."""
    earlier = len(accuracies) - 1
    return float(np.mean(accuracies[-1, :earlier] - accuracies.diagonal()[:earlier])) if earlier else ONE_STEP


def forward_transfer(accuracies: np.ndarray, untrained: np.ndarray) -> Value:
    """The mean gain of a task just before it is learned, over the untrained model's accuracy [j] on it."""
    later = np.arange(1, len(accuracies))
    return float(np.mean(accuracies[later - 1, later] - untrained[later])) if len(later) else ONE_STEP
