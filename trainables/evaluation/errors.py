"""Where a final model goes wrong, from its last outputs and the truth."""

import numpy as np

from trainables.evaluation.calibration import calibration_error, calibration_on, confidence, margins
from trainables.evaluation.outputs import Snapshot
from trainables.evaluation.sheet import NO_LOGITS, Sheet
from trainables.training.scenarios import Scenario

_MISTAKES = 12


def confidences(last: Snapshot, truth: Snapshot, scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """[n] each: the probabilities of the scored predictions after calibration, and before it."""
    calibration = calibration_on(last["val"], truth["val"]["labels"], truth["val"]["tasks"], scenario)
    below = margins(scenario.choices(last["scored"]["logits"], truth["scored"]["tasks"]))
    return confidence(below, calibration.temperatures(below)), confidence(below, 1)


def score_calibration(sheet: Sheet, last: Snapshot, truth: Snapshot, scenario: Scenario) -> None:
    names = "calibration_error", "calibration_error_raw"
    if "logits" not in last["val"]:
        for name in names:
            sheet.put(name, NO_LOGITS)
        return
    hits = last["scored"]["predictions"] == truth["scored"]["labels"]
    for name, sure in zip(names, confidences(last, truth, scenario), strict=True):
        sheet.put(name, calibration_error(sure, hits))


def surest_mistakes(last: Snapshot, truth: Snapshot, scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """Their rows among the scored samples, and their calibrated probabilities."""
    sure, _ = confidences(last, truth, scenario)
    wrong = np.flatnonzero(last["scored"]["predictions"] != truth["scored"]["labels"])
    rows = wrong[np.argsort(-sure[wrong], kind="stable")[:_MISTAKES]]
    return rows, sure[rows]


def confusion(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """[classes, classes] Counts, by true class and by predicted class."""
    return np.bincount(labels * classes + predictions, minlength=classes**2).reshape(classes, classes)
