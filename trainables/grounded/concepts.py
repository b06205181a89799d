"""Concept detectors: a phrase's direction in the image-text space, corrected by labels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from trainables.parts.class_sums import ClassSums

_SOFTEN = 0.3
"""Classes' log-likelihoods are scaled by this, since a Gaussian on few images is too sure of itself."""
_LEAST = 0.01
"""Added to both odds, so that a class that is all but ruled out says nothing."""
NOISE = 0.5
"""New images spread further than the fitted ones: by this multiple of the mean variance, in every feature."""


class LabelSums(ClassSums):
    """Also the sums that concept labels add. A concept that comes later is absent from all earlier images."""

    having: Tensor
    """[C, d] The sum of x over the images that have each concept."""
    frequencies: Tensor
    """[K, C] How many of a class's images have it."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.register_buffer("having", torch.zeros(0, width, dtype=torch.float64))
        self.register_buffer("frequencies", torch.zeros(0, 0, dtype=torch.float64))

    def make_room(self, classes: int, concepts: int) -> None:
        more = concepts - len(self.having)
        self.frequencies = pad(self.frequencies, (0, more, 0, classes - len(self.counts)))
        self.having = pad(self.having, (0, 0, 0, more))
        self.grow(classes)

    def add_labelled(self, features: Tensor, labels: Tensor, concepts: Tensor) -> None:
        self.add(features, labels)
        self.having += concepts.double().T @ features.double()
        self.frequencies += one_hot(labels, len(self.counts)).to(self.having).T @ concepts.double()

    @property
    def variance(self) -> Tensor:
        """The mean over the features."""
        return (self.products.trace() / self.counts.sum() - self.mean @ self.mean) / len(self.mean) + 1e-12

    def covariance(self, shrinkage: float, *, within_classes: bool = False) -> Tensor:
        covariance = (self.scatter_within_classes() if within_classes else self.scatter()) / self.counts.sum()
        covariance.diagonal().add_(shrinkage * self.variance)
        return covariance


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

    def __init__(self, by_class: float) -> None:
        super().__init__()
        self.by_class = by_class
        for name in ("text_mean", "directions", "offsets", "class_directions", "class_offsets", "shares"):
            self.register_buffer(name, torch.zeros(0))

    def phrases(self, text: Tensor) -> Tensor:
        """[phrases, d] Unit vectors, without what all the vocabulary's phrases share."""
        return normalize(normalize(text, dim=1) - self.text_mean, dim=1)

    def start(self, text: Tensor, classes: int) -> None:
        """From the phrases alone."""
        self.text_mean = normalize(text, dim=1).mean(0)
        self.directions, self.offsets = self.phrases(text) * text.shape[1] ** 0.5, text.new_zeros(len(text))
        self.class_directions, self.class_offsets = (
            text.new_zeros(classes, text.shape[1]),
            text.new_zeros(classes),
        )
        self.shares = text.new_full((classes, len(text)), 0.5)

    def fit(self, sums: LabelSums, text: Tensor, shrinkage: float, means: Tensor, table: Tensor) -> None:
        """Ridge regression on the 0/1 labels, whose penalty pulls toward the phrases and not toward zero.

        The classes' `means` [K, d] and lists [K, C] serve `by_class`, also where a class has no images.
        """
        total, mean, phrases = sums.counts.sum(), sums.mean, self.phrases(text).double()
        rates = sums.frequencies.sum(0) / total
        covariances, spread = sums.having / total - rates.outer(mean), sums.covariance(0)
        # One factor for all phrases: the one that fits the labels best. Misleading phrases get next to nothing.
        trust = ((covariances * phrases).sum() / ((phrases @ spread * phrases).sum() + 1e-30)).clamp(min=1e-3)
        pulled = covariances + shrinkage * sums.variance * trust * phrases
        weight = torch.cholesky_solve(pulled.T, torch.linalg.cholesky(sums.covariance(shrinkage))).T

        # The score is `gap` higher where the concept is present. Its logit is that of two Gaussians, halved.
        variances = (weight @ sums.covariance(NOISE) * weight).sum(1) + 1e-30
        balance = rates * (1 - rates)
        gap = ((weight * covariances).sum(1) / balance.clamp(min=1e-12)).clamp(min=0) * (balance > 0)
        slope = torch.maximum(gap / (variances - balance * gap.square()) / 2, variances.rsqrt())
        self.directions = (weight * slope[:, None]).float()
        self.offsets = (-slope * (weight @ mean + gap * (0.5 - rates))).float()

        if self.by_class:
            means = means - mean
            weight = _SOFTEN * torch.linalg.solve(sums.covariance(1, within_classes=True), means.T).T
            self.class_directions, self.class_offsets = (
                weight.float(),
                -((mean + means / 2) * weight).sum(1).float(),
            )
            counts = sums.counts[:, None]
            self.shares = torch.where(counts > 0, sums.frequencies / counts.clamp(min=1), table).float()

    def forward(self, features: Tensor) -> Tensor:
        """[n, C] Logits, from features of unit length."""
        logits = features @ self.directions.T + self.offsets
        if not self.by_class:
            return logits
        classes = (features @ self.class_directions.T + self.class_offsets).softmax(1)
        odds = (classes @ self.shares + _LEAST).log() - (classes @ (1 - self.shares) + _LEAST).log()
        return logits.lerp(odds, self.by_class)
