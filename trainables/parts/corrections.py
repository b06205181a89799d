"""What a concept's embedding or score is replaced by when a user sets it."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from datagen.common.errors import UserError

_LEADS = 5
"""Together, the concepts in which two classes differ outweigh so many usual leads, and so a sure mistake."""


class ConceptTargets(nn.Module):
    """Each concept's representation, a number or a vector, when set to active and to inactive."""

    active: Tensor
    """[C] or [C, w]"""
    inactive: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("active", torch.zeros(0))
        self.register_buffer("inactive", torch.zeros(0))

    def states(self, interventions: Tensor) -> tuple[Tensor, Tensor]:
        """Masks [n, C] of the concepts that are switched on, and off."""
        if len(self.active) != interventions.shape[1]:
            raise UserError(
                f"Interventions were given for {interventions.shape[1]} concepts, but this model has the means of "
                f"{len(self.active)}. Give a column for each concept, and use a final model or call `analyse`."
            )
        return interventions == 1, interventions == 0


class ConceptMeans(ConceptTargets):
    """The mean embedding over the training images that have the concept, and over those that lack it."""

    def fit(self, chunks: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Chunks are embeddings [n, C, w], and 0/1 labels [n, C]. An unseen state gets the other mean."""
        sums = counts = self.active.new_zeros((), dtype=torch.float64)
        for values, labels in chunks:
            states = torch.stack([labels, 1 - labels]).nan_to_num()
            sums = sums + torch.einsum("snc,ncw->scw", states, values).double()
            counts = counts + states.sum(1)[..., None].double()
        means = sums / counts.clamp(min=1)
        self.active, self.inactive = torch.where(counts > 0, means, means.flip(0)).float()


class ConceptLevels(ConceptTargets):
    """The two scores of a faultless detector that has the real one's mean and variance on the training images.

    The mean scores in each state lie too close together: setting concepts to them removes more evidence than
    it gives. A percentile is still "off" for a rare concept.
    """

    def fit(self, chunks: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Chunks are scores [n, C], and 0/1 labels [n, C]. A concept that never changes stays at its mean."""
        sums, count = self.active.new_zeros((), dtype=torch.float64), 0
        for scores, labels in chunks:
            parts = (
                scores.double(),
                scores.double().square(),
                labels.double().nan_to_num(),
                (labels >= 0).double(),
            )
            sums = sums + torch.stack(parts).sum(1)
            count += len(scores)
        (mean, square), frequency = sums[:2] / count, sums[2] / sums[3].clamp(min=1)
        variance = frequency * (1 - frequency)
        gap = torch.where(variance > 0, (square - mean.square()).clamp(min=0) / variance, 0).sqrt()
        self.active, self.inactive = (mean + (1 - frequency) * gap).float(), (mean - frequency * gap).float()

    def apply_to(self, scores: Tensor, interventions: Tensor | None) -> Tensor:
        """`scores` [n, C], with each set concept at its level."""
        if interventions is None:
            return scores
        on, off = self.states(interventions)
        return torch.where(on, self.active, torch.where(off, self.inactive, scores))

    def shortfall(self, scores: Tensor, interventions: Tensor) -> Tensor:
        """[n, C] What each set concept's score must gain to reach its level; 0 if it is already beyond."""
        on, off = self.states(interventions)
        return on * (self.active - scores).clamp(min=0) + off * (self.inactive - scores).clamp(max=0)


def calibrated(
    active: Tensor, inactive: Tensor, table: Tensor, totals: Tensor, counts: Tensor
) -> tuple[Tensor, Tensor]:
    """The means [C, w], moved apart by the least that makes a class's concepts add up as they do in its images.

    Attention spreads the evidence for a class over every concept's embedding, active or not. Plain means lose it:
    with all concepts set, only the few active ones tell classes apart, and the classes' mean logits outweigh them.

    `table` [K, C] gives each class's concepts, `totals` [K, w] the sum of all embeddings of its images, and
    `counts` [K] the number of those images. Each concept's mean over all images stays as it is.
    """
    frequencies = counts @ table / counts.sum()
    missing = totals / counts[:, None] - (table @ active + (1 - table) @ inactive)
    widening = (torch.linalg.pinv((table - frequencies).double(), rtol=1e-4) @ missing.double()).float()
    return active + (1 - frequencies[:, None]) * widening, inactive - frequencies[:, None] * widening


def aligned_weights(weight: Tensor, shares: Tensor) -> Tensor:
    """[K, C] The part of a class layer's `weight` that favours the classes that have each concept.

    `shares` [K, C] are those of each class's images that have it. The rest of a weight tells apart classes that
    agree on the concept, so it reads something else in the score, about which a correction says nothing.
    """
    contrast = shares - shares.mean(0)
    slope = (weight * contrast).sum(0) / contrast.square().sum(0).clamp(min=1e-12)
    return slope.clamp(min=0) * contrast


def toward_classes(shares: Tensor, classes: Tensor, means: Tensor) -> Tensor:
    """[C, w] For each concept, the shortest vector that favours each class by its share of images that have it.

    `shares` is [K, C]. A class's logit is the product with its row of `classes` [K, w], and `means` [K, w] are
    those of each class's images. A class's lead is its images' mean logit for it, over that for all classes.
    """
    classes, rates = classes - classes.mean(0), shares.mean(0)
    lead = ((means - means.mean(0)) * classes).sum(1).mean().abs()
    differing = (2 * rates @ (1 - rates)).clamp(min=1)
    directions = torch.linalg.pinv(classes.double(), rtol=1e-4) @ (shares - rates).double()
    return (_LEADS * lead / differing * directions.T).float()


def partly_set(labels: Tensor, rng: np.random.Generator) -> Tensor:
    """Interventions [n, C] to train on: each row has a random share of its `labels`, and NaN for the rest."""
    is_left = rng.random(tuple(labels.shape)) < rng.random((len(labels), 1))
    return labels.masked_fill(torch.from_numpy(is_left).to(labels.device), torch.nan)
