"""What a concept is replaced by when a user sets it: its mean over the training images that have it, or lack it."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from datagen.errors import UserError


class ConceptMeans(nn.Module):
    """The mean of each concept's representation, a number or a vector, when active and when inactive."""

    active: Tensor
    """[C] or [C, w]"""
    inactive: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("active", torch.zeros(0))
        self.register_buffer("inactive", torch.zeros(0))

    def fit(self, chunks: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Chunks are values [n, C] or [n, C, w], and 0/1 labels [n, C]. An unseen state gets the other mean."""
        sums = counts = self.active.new_zeros((), dtype=torch.float64)
        for values, labels in chunks:
            states = torch.stack([labels, 1 - labels])
            sums = sums + torch.einsum("snc,nc...->sc...", states, values).double()
            counts = counts + states.sum(1).double()
        counts = counts[..., None] if sums.ndim == 3 else counts
        means = sums / counts.clamp(min=1)
        self.active, self.inactive = torch.where(counts > 0, means, means.flip(0)).float()

    def states(self, interventions: Tensor) -> tuple[Tensor, Tensor]:
        """Masks [n, C] of the concepts that are switched on, and off."""
        if len(self.active) != interventions.shape[1]:
            raise UserError(
                f"Interventions were given for {interventions.shape[1]} concepts, but this model has the means of "
                f"{len(self.active)}. Give a column for each concept, and use a final model or call `analyse`."
            )
        return interventions == 1, interventions == 0

    def apply_to(self, values: Tensor, interventions: Tensor | None) -> Tensor:
        """`values` [n, C], with each set concept at its mean."""
        if interventions is None:
            return values
        on, off = self.states(interventions)
        return torch.where(on, self.active, torch.where(off, self.inactive, values))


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
