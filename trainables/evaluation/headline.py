"""The accuracy that leads a run's results, and that its search compares.

For classes it is the share of images that are named rightly, so a small experience counts for no more than its
images. Binary tasks are separate questions, so their balanced accuracies are averaged.
"""

import numpy as np

from trainables.training.scenarios import Scenario


def headline_metric(scenario: Scenario) -> str:
    return "last_accuracy" if scenario.outputs_grow else "avg_accuracy"


def headline_accuracy(
    scenario: Scenario, predictions: np.ndarray, labels: np.ndarray, tasks: np.ndarray
) -> float:
    """Of these samples. Each array is [n]."""
    if scenario.outputs_grow:
        return float(np.mean(predictions == labels))
    return scenario.mean_accuracy(scenario.accuracies(predictions, labels, tasks))
