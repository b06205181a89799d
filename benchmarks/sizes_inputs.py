"""Made-up data of any size, and a backbone that costs nothing, for `benchmarks.sizes`."""

import io
from dataclasses import asdict, dataclass

import numpy as np
from PIL import Image
from torch import Tensor, nn

from datagen import Description, Group, Sample
from datagen.common.keys import content_key
from datagen.protocol.source import SPLITS

_SIDE = 8


class TinyBackbone(nn.Module):
    size = _SIDE

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(3 * _SIDE**2, 128))

    def forward(self, images: Tensor) -> Tensor:
        """From [n, 3, 8, 8] to [n, 128]."""
        return self.layers(images)


@dataclass(frozen=True)
class NoisyPatterns:
    """Each class is a random pattern with five concepts of its own. An image is that pattern with noise."""

    count: int
    """The number of classes."""
    images: tuple[int, int, int]
    """Of each class, in each split."""

    def describe(self) -> Description:
        names = [f"class {number}" for number in range(self.count)]
        concepts = {name: [f"{name}, concept {number}" for number in range(5)] for name in names}
        images = self.count * sum(self.images)
        key = content_key(asdict(self))
        return Description("classes", key, names, images, class_concepts=concepts, image_bytes=270)

    def read_group(self, index: int) -> Group:
        rng = np.random.default_rng(index)
        pattern, samples = rng.uniform(64, 192, (_SIDE, _SIDE, 3)), []
        for split, count in zip(SPLITS, self.images, strict=True):
            for pixels in rng.normal(pattern, 100, (count, *pattern.shape)).clip(0, 255).astype(np.uint8):
                Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
                samples.append(Sample(split, file.getvalue(), index))
        return Group(samples)
