"""Concept detectors: a phrase's direction in the image-text space, corrected by labels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from trainables.grounded.sums import Labelled, LabelSums
from trainables.parts.teacher_map import TeacherMap

_SOFTEN = 0.3
"""Classes' log-likelihoods are scaled by this, since a Gaussian on few images is too sure of itself."""
_LEAST = 0.01
"""Added to both odds, so that a class that is all but ruled out says nothing."""
NOISE = 0.5
"""New images spread further than the fitted ones: by this multiple of the mean variance, in every feature."""


class Detectors(nn.Module):
    """A logit is linear in the image, but for the share `by_class`, which comes from similar classes."""

    text_mean: Tensor
    """[d]"""
    directions: Tensor
    """[C, d]"""
    offsets: Tensor
    """[C]"""
    class_directions: Tensor
    """[K, d] With `class_offsets`, each class's log-likelihood."""
    class_offsets: Tensor
    shares: Tensor
    """[K, C] The share of a class's images that have the concept."""

    def __init__(self, by_class: float, by_phrase: float, teacher: TeacherMap | None, units: int) -> None:
        super().__init__()
        self.by_class, self.by_phrase, self.teacher = by_class, by_phrase, teacher
        self.units = units
        for name in ("text_mean", "directions", "offsets", "class_directions", "class_offsets", "shares"):
            self.register_buffer(name, torch.zeros(0))

    def phrases(self, text: Tensor) -> Tensor:
        """[phrases, d] Unit vectors among the features, without what all the vocabulary's phrases share."""
        phrases = normalize(text, dim=1) - self.text_mean
        phrases = phrases @ self.teacher.from_texts if self.teacher else phrases
        return pad(normalize(phrases, dim=1), (0, self.units))  # A text says nothing of the random expansion.

    def start(self, text: Tensor, classes: int) -> None:
        """From the phrases alone."""
        self.text_mean = normalize(text, dim=1).mean(0)
        width = (phrases := self.phrases(text)).shape[1]
        self.directions, self.offsets = phrases * width**0.5, text.new_zeros(len(text))
        self.class_directions, self.class_offsets = (
            text.new_zeros(classes, width),
            text.new_zeros(classes),
        )
        self.shares = text.new_full((classes, len(text)), 0.5)

    def fit(self, sums: LabelSums, text: Tensor, shrinkage: float) -> None:
        """Ridge regression on the known 0/1 labels, whose penalty pulls toward the phrases and not toward zero."""
        phrases = self.phrases(text).double()
        pull = _trust(sums, phrases) * phrases
        self.directions, self.offsets = torch.zeros_like(self.directions), torch.zeros_like(self.offsets)
        for labelled in sums.labelled():
            columns = labelled.concepts
            weight = _pulled_ridge(labelled, pull[columns], shrinkage, sums.variance)
            if self.by_phrase:
                weight = _standard(weight, labelled).lerp(
                    _standard(phrases[columns], labelled), self.by_phrase
                )
            self.directions[columns], self.offsets[columns] = _logits(labelled, weight, sums.variance)

    def fit_by_class(self, sums: LabelSums, shrinkage: float, means: Tensor, table: Tensor) -> None:
        """A Gaussian around each class's mean [K, d]. Its list in `table` [K, C] serves where it has no images."""
        offsets = means - sums.mean
        weight = _SOFTEN * torch.linalg.solve(sums.covariance(shrinkage, within_classes=True), offsets.T).T
        self.class_directions = weight.float()
        self.class_offsets = -((sums.mean + offsets / 2) * weight).sum(1).float()
        self.shares = sums.shares(table).float()

    def forward(self, features: Tensor) -> Tensor:
        """[n, C] Logits, from features of unit length."""
        logits = features @ self.directions.T + self.offsets
        if not self.by_class:
            return logits
        classes = (features @ self.class_directions.T + self.class_offsets).softmax(1)
        odds = (classes @ self.shares + _LEAST).log() - (classes @ (1 - self.shares) + _LEAST).log()
        return logits.lerp(odds, self.by_class)


def _trust(sums: LabelSums, phrases: Tensor) -> Tensor:
    """One factor for all phrases: the one that fits the labels best. Misleading phrases get next to nothing."""
    agreement = variance = phrases.new_zeros(())
    for labelled in sums.labelled():
        directions = phrases[labelled.concepts]
        agreement = agreement + (labelled.covariances * directions).sum()
        variance = variance + (directions @ labelled.spread * directions).sum()
    return (agreement / (variance + 1e-30)).clamp(min=1e-3)


def _pulled_ridge(labelled: Labelled, pull: Tensor, shrinkage: float, variance: Tensor) -> Tensor:
    """The directions [c, d] of a ridge fit that is pulled toward `pull` [c, d]."""
    root = torch.linalg.cholesky(
        labelled.spread + shrinkage * torch.diag(variance.expand(len(labelled.mean)))
    )
    return torch.cholesky_solve((labelled.covariances + shrinkage * variance * pull).T, root).T


def _standard(directions: Tensor, labelled: Labelled) -> Tensor:
    """[c, d] Scaled so that each one's score has a variance of 1."""
    return directions * ((directions @ labelled.spread * directions).sum(1, keepdim=True) + 1e-30).rsqrt()


def _logits(labelled: Labelled, weight: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The directions [c, d] and offsets [c] that turn the scores along `weight` [c, d] into logits."""
    rates, covariances = labelled.rates, labelled.covariances
    floor = torch.diag(variance.expand(len(labelled.mean)))
    # The score is `gap` higher where the concept is present. Its logit is that of two Gaussians, halved.
    variances = (weight @ (labelled.spread + NOISE * floor) * weight).sum(1) + 1e-30
    balance = rates * (1 - rates)
    gap = ((weight * covariances).sum(1) / balance.clamp(min=1e-12)).clamp(min=0) * (balance > 0)
    slope = torch.maximum(gap / (variances - balance * gap.square()) / 2, variances.rsqrt())
    offsets = -slope * (weight @ labelled.mean + gap * (0.5 - rates))
    return (weight * slope[:, None]).float(), offsets.float()
