"""Temperature scaling (Guo et al. 2017), and the error that is left. It changes no prediction."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

from trainables.training.scenarios import Scenario

_BINS = 15
_SEARCHED = np.linspace(-16, 24, 41)
"""Logarithms of the temperature. A ridge's logits differ by 0.01, and a Gaussian's by thousands."""
_SUREST = 1 - 1e-9


def margins(outputs: dict[str, np.ndarray], tasks: np.ndarray, scenario: Scenario) -> np.ndarray:
    """[n, choices] How far each choice's logit lies below that of the prediction."""
    choices = scenario.choices(outputs["logits"].astype(np.float64), tasks)
    return choices.max(1, keepdims=True) - choices


def confidence(below: np.ndarray, temperature: float) -> np.ndarray:
    """[n] The probability of each prediction, from its `margins`."""
    return 1 / np.exp(-below / temperature).sum(1)


def fit_temperature(below: np.ndarray, hits: np.ndarray) -> float:
    """That under which the confidences best foretell which predictions are right.

    After Platt (1999), a right answer counts as a little less than sure. Otherwise a few validation images
    without a mistake would make every answer certain.
    """
    targets = (len(hits) * hits + 1) / (len(hits) + 2)

    def loss(logarithm: float) -> float:
        sure = np.minimum(confidence(below, np.exp(logarithm)), _SUREST)
        return -float((xlogy(targets, sure) + xlogy(1 - targets, 1 - sure)).sum())

    coarse = min(sorted(_SEARCHED, key=abs), key=loss)
    return float(np.exp(minimize_scalar(loss, bounds=(coarse - 1, coarse + 1), method="bounded").x))


def calibration_error(sure: np.ndarray, hits: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in 15 bins of equal width."""
    bins = np.minimum(sure * _BINS, _BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, sure - hits)).sum() / len(sure))


def temperature_on(
    outputs: dict[str, np.ndarray], labels: np.ndarray, tasks: np.ndarray, scenario: Scenario
) -> float:
    """From a model's outputs on its validation samples."""
    return fit_temperature(margins(outputs, tasks, scenario), outputs["predictions"] == labels)
