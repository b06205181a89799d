"""Probabilities that say how often a prediction is right. Calibration changes no logit and no prediction."""

from dataclasses import dataclass

import numpy as np

# SciPy is imported where it is used. Every process that reads a record imports this module.
from trainables.training.scenarios import Scenario

_BINS = 15
_SEARCHED = np.linspace(-16, 24, 41)
"""Logarithms of the temperature. A ridge's logits differ by 0.01, and a Gaussian's by thousands."""
_SUREST, _WIDEST_LEAD = 1 - 1e-9, 20
_FARTHEST = np.log(30)
"""Of an image's own temperature from the model's, as a logarithm."""
_HALVINGS = 20


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling (Guo et al. 2017). One temperature does not suit a ridge, so classes get a correction.

    That is beta calibration (Kull et al. 2017) of the prediction's probability, with its lead over the runner-up
    as one more feature. Each image then gets the temperature which gives that probability.
    """

    temperature: float
    correction: list[float] | None = None

    def temperatures(self, below: np.ndarray) -> np.ndarray:
        """[n, 1] From the `margins`."""
        if self.correction is None:
            return np.full((len(below), 1), self.temperature)
        from scipy.special import expit

        start, features = _features(scaled := below / self.temperature)
        wanted, shift = expit(start + features @ self.correction), np.zeros((len(below), 1))
        for halving in range(1, _HALVINGS + 1):
            is_too_sure = confidence(scaled, np.exp(shift)) > wanted
            shift += np.where(is_too_sure, 1, -1)[:, None] * _FARTHEST / 2**halving
        return self.temperature * np.exp(shift)

    def scaled(self, logits: np.ndarray) -> np.ndarray:
        """The logits [n, outputs] whose probabilities are calibrated."""
        if self.correction is None:
            return logits / self.temperature
        below = margins(logits)
        return -below / self.temperatures(below)


def margins(choices: np.ndarray) -> np.ndarray:
    """[n, choices] How far each choice's logit lies below that of the prediction."""
    return choices.max(1, keepdims=True).astype(np.float64) - choices


def confidence(below: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """[n] The probability of each prediction, from its `margins`."""
    return 1 / np.exp(-below / temperature).sum(1)


def calibration_on(
    outputs: dict[str, np.ndarray], labels: np.ndarray, tasks: np.ndarray, scenario: Scenario
) -> Calibration:
    """From a model's outputs on its validation samples."""
    below, hits = margins(scenario.choices(outputs["logits"], tasks)), outputs["predictions"] == labels
    temperature = fit_temperature(below, hits)
    is_corrected = scenario.outputs_grow and below.shape[1] > 1
    return Calibration(temperature, _fit_correction(below / temperature, hits) if is_corrected else None)


def fit_temperature(below: np.ndarray, hits: np.ndarray) -> float:
    """That under which the confidences best foretell which predictions are right."""
    from scipy.optimize import minimize_scalar
    from scipy.special import xlogy

    targets = _softened(hits)

    def loss(logarithm: float) -> float:
        sure = np.minimum(confidence(below, np.exp(logarithm)), _SUREST)
        return -float((xlogy(targets, sure) + xlogy(1 - targets, 1 - sure)).sum())

    coarse = min(sorted(_SEARCHED, key=abs), key=loss)
    return float(np.exp(minimize_scalar(loss, bounds=(coarse - 1, coarse + 1), method="bounded").x))


def calibration_error(sure: np.ndarray, hits: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in 15 bins of equal width."""
    bins = np.minimum(sure * _BINS, _BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, sure - hits)).sum() / len(sure))


def _softened(hits: np.ndarray) -> np.ndarray:
    """After Platt (1999). Otherwise a few validation images without a mistake would make every answer certain."""
    return (len(hits) * hits + 1) / (len(hits) + 2)


def _features(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds [n] of each prediction, and the features [n, 4] that correct them."""
    from scipy.special import logit

    sure = np.minimum(confidence(scaled, 1), _SUREST)
    lead = np.minimum(np.partition(scaled, 1, axis=1)[:, 1], _WIDEST_LEAD)
    return logit(sure), np.stack([np.ones(len(sure)), np.log(sure), np.log1p(-sure), lead], 1)


def _fit_correction(scaled: np.ndarray, hits: np.ndarray) -> list[float]:
    """Logistic regression. Its penalty keeps the correction small where there are few images."""
    from scipy.optimize import minimize
    from scipy.special import expit

    (start, features), targets = _features(scaled), _softened(hits)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = start + features @ weights
        value = (np.logaddexp(0, odds) - targets * odds).sum() + weights @ weights
        return value, features.T @ (expit(odds) - targets) + 2 * weights

    return minimize(loss, np.zeros(features.shape[1]), jac=True).x.tolist()
