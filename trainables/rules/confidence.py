"""How far a rule can be trusted, allowing for the search that chose it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, gammaln, rel_entr

from trainables.explanations import Verdict
from trainables.rules.search.mdl import label_bits

_SIGNIFICANT = math.log2(20)
"""In bits. Random labels reach this much evidence at most once in twenty tasks, however long the search."""
_SHORTEST_RULE = 6.0
"""In bits: about the length of "there is a red object"."""
_WEAKEST_LOGIT = 0.1


@dataclass(frozen=True)
class Confidence:
    verdict: Verdict
    beats_chance: bool
    """Whether it saves more bits than it costs."""
    is_significant: bool
    logit: float
    """The log-odds that the rule is right on a new scene."""


def confidence(accepted: np.ndarray, labels: np.ndarray, bits: float, tolerance: float) -> Confidence:
    """For a rule of so many `bits` that accepts those scenes.

    It is well supported if chance cannot explain it, and its error on new scenes is bounded by `tolerance`.
    The scenes are too few if more of the same would show that, or if they could not bear out any rule.
    """
    if labels.all() or not labels.any():
        return Confidence(Verdict.TOO_FEW, False, False, _WEAKEST_LOGIT)
    evidence, bound = _evidence(accepted, labels, bits), _error_bound(accepted, labels, bits)
    is_significant = evidence >= _SIGNIFICANT
    right = 0.5 + (0.5 - bound) * expit(math.log(2) * evidence)
    could_tell = _evidence(labels, labels, _SHORTEST_RULE) >= _SIGNIFICANT
    if is_significant and bound <= tolerance:
        verdict = Verdict.SUPPORTED
    elif _balanced_error(accepted, labels) <= tolerance or not could_tell:
        verdict = Verdict.TOO_FEW
    else:
        verdict = Verdict.NO_RULE
    logit = max(_WEAKEST_LOGIT, math.log(right / (1 - right)))
    return Confidence(verdict, evidence > 0, is_significant, logit)


def precision_logit(accepted: np.ndarray, labels: np.ndarray) -> float:
    """The log-odds that an accepted scene is a positive. It decides between classes whose rules both accept."""
    hits, false_alarms = (accepted & labels).sum(), (accepted & ~labels).sum()
    return max(_WEAKEST_LOGIT, math.log((hits + 1) / (false_alarms + 1)))


def _evidence(accepted: np.ndarray, labels: np.ndarray, bits: float) -> float:
    """The bits that the rule saves, less its own, against all orders of the labels being equally likely."""
    positives, negatives = int(labels.sum()), int((~labels).sum())
    by_chance = (gammaln(len(labels) + 1) - gammaln(positives + 1) - gammaln(negatives + 1)) / math.log(2)
    sides = (labels[accepted], labels[~accepted])
    given_rule = sum(float(label_bits(int(side.sum()), int((~side).sum()))) for side in sides)
    is_perfect = (accepted == labels).all()  # One bit says whether it is.
    return float(by_chance - bits - 1 - (0 if is_perfect else given_rule))


def _balanced_error(accepted: np.ndarray, labels: np.ndarray) -> float:
    return float((~accepted[labels]).mean() + accepted[~labels].mean()) / 2


def _error_bound(accepted: np.ndarray, labels: np.ndarray, bits: float) -> float:
    """Occam's bound (Langford 2005): the worst balanced error that luck could hide, at this length."""
    error = _balanced_error(accepted, labels)
    scenes = 4 / (1 / labels.sum() + 1 / (~labels).sum())

    def excess(true: float) -> float:
        return scenes * (rel_entr(error, true) + rel_entr(1 - error, 1 - true)) - bits * math.log(2)

    return 0.5 if error >= 0.5 or excess(0.5) <= 0 else float(brentq(excess, max(error, 1e-12), 0.5))
