"""Bringing features to a common scale."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def damped_scale(spread: Tensor, damping: float) -> Tensor:
    """[d] One over each feature's standard deviation, to which `damping` times the mean of them all is added.

    Without damping, a feature that is nearly constant in the fitted samples would swamp the others later.
    """
    return 1 / (spread + damping * spread.mean() + 1e-12)


def floored(spread: Tensor) -> Tensor:
    """[d] Standard deviations that can be divided by: none is under a hundredth of their mean."""
    return spread.clamp(min=0.01 * spread.mean().item() + 1e-8)


class Standardiser(nn.Module):
    """The identity, until `fit`."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, chunks: Iterable[Tensor], damping: float) -> None:
        """From chunks [n, d] of training features."""
        count, sums = 0, self.mean.new_zeros(2, len(self.mean), dtype=torch.float64)
        for chunk in map(Tensor.double, chunks):
            count += len(chunk)
            sums += torch.stack([chunk.sum(0), chunk.square().sum(0)])
        mean, square = sums / max(count, 1)
        if (spread := (square - mean.square()).clamp(min=0).sqrt()).any():
            self.mean, self.scale = mean.float(), damped_scale(spread, damping).float()

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.scale
