import numpy as np
import pytest

from trainables.evaluation.scoring import average_accuracy, average_forgetting
from trainables.evaluation.sheet import ONE_STEP
from trainables.training.scenarios import SCENARIOS

MATRIX = [[0.6, None, None], [0.9, 0.7, None], [0.5, 0.8, 0.2]]


@pytest.mark.parametrize(
    ("kind", "expected"), [("binary", [0.5, 0.75, np.nan]), ("classes", [0.75, 2 / 3, 0.5])]
)
def test_binary_accuracy_is_balanced_and_needs_both_labels(kind, expected):
    tasks = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2])
    labels = np.array([0, 0, 0, 1, 0, 1, 1, 0, 0])
    predictions = np.array([0, 0, 0, 0, 0, 1, 0, 0, 1])
    assert SCENARIOS[kind].accuracies(predictions, labels, tasks) == pytest.approx(expected, nan_ok=True)


def test_average_accuracy_is_that_of_the_last_row():
    assert average_accuracy(MATRIX) == pytest.approx(0.5)
    assert average_accuracy(MATRIX[:2]) == pytest.approx(0.8)


def test_forgetting_falls_from_the_best_or_from_when_learned():
    assert average_forgetting(MATRIX, SCENARIOS["binary"]) == pytest.approx((0.4 - 0.1) / 2)
    assert average_forgetting(MATRIX, SCENARIOS["classes"]) == pytest.approx((0.1 - 0.1) / 2)
    assert average_forgetting([[0.9, None], [0.6, 1.0]], SCENARIOS["classes"]) == pytest.approx(0.3)
    assert average_forgetting([[0.5, 0.6]], SCENARIOS["binary"]) is ONE_STEP
