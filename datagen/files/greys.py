"""Greys of more than 8 bits, which need a scale before a backbone can see them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from PIL import Image

GreyRange = tuple[float, float]
"""The values of black and of white."""

GreyScale = GreyRange | Literal["by image"]
"""With "by image", each image has its `lone_range`."""

_USUAL_RANGES: tuple[GreyRange, ...] = ((0, 1), (-1, 1), (0, 255), (0, 65535))
_OVERSHOOT = 0.05
"""Resampling takes floats a little beyond 0 and 1."""
_LEAST_SPAN = 0.25
"""Values that fill less of a usual range would lose most of their contrast in it, as 12 bits do in 16."""
_OUTLYING_IMAGES = 0.01
"""This share of the images may be clipped, so that one hot pixel does not turn all others black."""


def is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def extremes(image: Image.Image) -> GreyRange:
    """The least and the greatest finite value."""
    greys = np.asarray(image)
    finite = greys[np.isfinite(greys)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0, 0)


def shared_range(ranges: Sequence[GreyRange]) -> GreyRange:
    """One scale for images with these `extremes`: a usual range that they fill, or else their own."""
    lows, highs = zip(*ranges, strict=True)
    least = float(np.quantile(lows, _OUTLYING_IMAGES, method="lower"))
    most = float(np.quantile(highs, 1 - _OUTLYING_IMAGES, method="higher"))
    usual = _first_usual_range(least, most, _USUAL_RANGES)
    if usual and most - least >= _LEAST_SPAN * (usual[1] - usual[0]):
        return float(usual[0]), float(usual[1])
    return least, max(most, least + 1e-9)


def lone_range(image: Image.Image) -> GreyRange:
    """Where no data set gives one: the first usual range that holds it, or else its own."""
    if image.mode.startswith("I;16"):
        return 0, 65535
    least, most = extremes(image)
    usual = _first_usual_range(least, most, _USUAL_RANGES if image.mode == "F" else _USUAL_RANGES[2:])
    return usual or (least, max(most, least + 1e-9))


def _first_usual_range(least: float, most: float, ranges: Sequence[GreyRange]) -> GreyRange | None:
    for low, high in ranges:
        slack = _OVERSHOOT * (high - low) if high == 1 else 0
        if low - slack <= least and most <= high + slack:
            return low, high
    return None


def to_8_bits(image: Image.Image, scale: GreyRange) -> Image.Image:
    """Pillow's own conversion would clip the values at 255. What is transparent becomes white."""
    greys, (low, high) = np.asarray(image), scale
    shares = (np.nan_to_num(greys.astype(float), nan=low) - low) / (high - low)
    scaled = np.rint(255 * shares.clip(0, 1)).astype(np.uint8)
    if "transparency" in image.info:
        scaled[greys == image.info["transparency"]] = 255
    return Image.fromarray(scaled)
