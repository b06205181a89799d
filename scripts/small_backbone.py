"""A backbone for `small.yaml`, which costs nothing to load or run."""

from torch import Tensor, nn


class SmallBackbone(nn.Module):
    """One layer of random filters, pooled to a grid."""

    size = 64

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 16, 5), nn.ReLU(), nn.AdaptiveMaxPool2d(2), nn.Flatten())

    def forward(self, images: Tensor) -> Tensor:
        """From [n, 3, 64, 64] to [n, 64]."""
        return self.layers(images)
