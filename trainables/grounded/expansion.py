"""What the detectors read: an image's features at unit length, and perhaps a fixed random expansion of them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from datagen.common.keys import random_stream

_WEIGHT = 2.0
"""The length of the expansion, beside the features' length of 1."""


class Expansion(nn.Module):
    """Each unit is the size of a random projection.

    RanPAC's ReLU is half that and half the projection itself, which the features beside it already give.
    """

    projection: Tensor | None
    """[d, units] The same for every seed."""

    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.width = width + units
        drawn = torch.from_numpy(random_stream(0, "expansion").normal(size=(width, units))).float()
        self.register_buffer("projection", drawn * _WEIGHT / units**0.5 if units else None)

    def forward(self, pooled: Tensor) -> Tensor:
        """[n, d + units]"""
        features = normalize(pooled, dim=1)
        if self.projection is None:
            return features
        return torch.cat([features, (features @ self.projection).abs()], 1)
