"""What a concept's embedding or score is replaced by when a user sets it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from datagen.common.errors import UserError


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
