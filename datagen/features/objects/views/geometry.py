"""The views of an object's outline: its silhouette and its size."""

import numpy as np
from PIL import Image

from datagen.features.objects.found import silhouettes
from datagen.features.objects.spec import UNITS
from datagen.protocol.found import Found

_USUAL_SIDE = 224
"""Sizes are measured as if every image had so many pixels on its longer side."""


class Silhouette:
    """How much of its box the silhouette fills, where its weight lies in the box, and how wide the box is.

    Then its 2-fold to 6-fold symmetry: the size of each angular harmonic of its second moment.
    """

    width = 9

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        return np.array(list(map(_silhouette, silhouettes(found))))


def _silhouette(mask: np.ndarray) -> list[float]:
    (height, width), (ys, xs) = mask.shape, np.nonzero(mask)
    across, down = xs.mean() + 0.5, ys.mean() + 0.5
    off_centre = 2 * (across / width - 0.5), 2 * (down / height - 0.5)
    offsets = xs + 0.5 - across + 1j * (ys + 0.5 - down)
    weights = np.abs(offsets) ** 2
    harmonics = np.abs(np.exp(1j * np.arange(2, 7)[:, None] * np.angle(offsets)) @ weights) / max(
        weights.sum(), 1
    )
    return [mask.mean(), *off_centre, 0.25 * np.log((width + 4) / (height + 4)), *1.3 * harmonics]


class Size:
    """The logarithm of the box's longer side, relative to the image."""

    width = 1

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        return relative_size(np.rint(found.boxes * (UNITS / max(image.size))))


def relative_size(boxes: np.ndarray) -> np.ndarray:
    """[..., 1] From boxes [..., 4] in thousandths. A pixel more or less counts little."""
    side = (boxes[..., 2:] - boxes[..., :2]).max(-1, keepdims=True)
    return np.log(side * _USUAL_SIDE / UNITS + 10)


class SizeInPerspective:
    """`Size`, and how far down the image the box lies. A learner takes out the trend of one with the other."""

    width = 2

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        down = found.boxes[:, 1::2].mean(1, keepdims=True) / image.height - 0.5
        return np.concatenate([Size()(image, found), down], axis=1)
