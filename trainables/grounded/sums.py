"""What `grounded` remembers of its images and their concept labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from trainables.parts.class_sums import ClassSums
from trainables.parts.known_labels import PartlyLabelled, known_alike


@dataclass(frozen=True)
class Labelled:
    """The moments of the images on which some c concepts are known."""

    concepts: Tensor
    """[C] A mask of those concepts."""
    mean: Tensor
    """[d]"""
    spread: Tensor
    """[d, d] The covariance of the features."""
    rates: Tensor
    """[c] The share of the images that have each concept."""
    covariances: Tensor
    """[c, d] Of the labels with the features."""


class LabelSums(ClassSums):
    """Also the sums that concept labels add. A concept that comes later is absent from all earlier images."""

    having: Tensor
    """[C, d] The sum of x over the images that are known to have each concept."""
    frequencies: Tensor
    """[K, C] How many of a class's images are known to have it."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.partly_labelled = PartlyLabelled(width)
        self.register_buffer("having", torch.zeros(0, width, dtype=torch.float64))
        self.register_buffer("frequencies", torch.zeros(0, 0, dtype=torch.float64))

    def make_room(self, classes: int, concepts: int) -> None:
        more = concepts - len(self.having)
        self.frequencies = pad(self.frequencies, (0, more, 0, classes - len(self.counts)))
        self.having = pad(self.having, (0, 0, 0, more))
        self.partly_labelled.grow(concepts)
        self.grow(classes)

    def add_labelled(self, features: Tensor, classes: Tensor, labels: Tensor) -> None:
        """Features [n, d], their classes [n], and concept labels [n, C] that are NaN where unknown."""
        self.add(features, classes)
        self.partly_labelled.add(features, classes, labels)
        present = labels.double().nan_to_num()
        self.having += present.T @ features.double()
        self.frequencies += one_hot(classes, len(self.counts)).to(self.having).T @ present

    def drop_labelled(
        self, chunks: Sequence[tuple[Tensor, Tensor, Tensor]], classes: Tensor, concepts: Tensor
    ) -> None:
        """`chunks` are what `add_labelled` was given for the classes that go. The masks say what stays."""
        # Sums without their partly labelled images counted an unknown label as its class's share.
        counted_as = self.frequencies / self.counts.clamp(min=1)[:, None]
        counted_as[self.partly_labelled.classes] = 0
        for features, own_classes, labels in chunks:
            self.having -= torch.where(labels.isnan(), counted_as[own_classes], labels).T @ features.double()
        self.drop((chunk[:2] for chunk in chunks), classes)
        self.partly_labelled.drop(classes, concepts)
        self.having, self.frequencies = self.having[concepts], self.frequencies[classes][:, concepts]

    @property
    def variance(self) -> Tensor:
        """The mean over the features."""
        return (self.products.trace() / self.counts.sum() - self.mean @ self.mean) / len(self.mean) + 1e-12

    def covariance(self, shrinkage: float, *, within_classes: bool = False) -> Tensor:
        covariance = (self.scatter_within_classes() if within_classes else self.scatter()) / self.counts.sum()
        covariance.diagonal().add_(shrinkage * self.variance)
        return covariance

    def shares(self, table: Tensor) -> Tensor:
        """[K, C] The share of a class's known labels that are 1. Where it has none, its list in `table` decides."""
        partly = self.partly_labelled
        unknown = one_hot(partly.classes, len(self.counts)).to(self.having).T @ partly.labels.isnan().double()
        known = self.counts[:, None] - unknown
        return torch.where(known > 0, self.frequencies / known.clamp(min=1), table)

    def labelled(self) -> Iterator[Labelled]:
        """One for each set of concepts that are known on the same images.

        A concept that is known on none is like one that no image has had: it keeps to its phrase.
        """
        partly, total = self.partly_labelled, self.counts.sum()
        for known, concepts in known_alike(partly.labels):
            unknown = partly.features[~known].double()
            if len(unknown) == total:
                unknown = unknown[:0]
            count = total - len(unknown)
            mean = (self.sums.sum(0) - unknown.sum(0)) / count
            spread = (self.products - unknown.T @ unknown) / count - mean.outer(mean)
            rates = self.frequencies.sum(0)[concepts] / count
            yield Labelled(concepts, mean, spread, rates, self.having[concepts] / count - rates.outer(mean))
