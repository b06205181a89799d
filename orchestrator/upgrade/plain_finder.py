"""The finder `plain` of release 0.1, with which the models of that release go on seeing."""

from functools import reduce

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

from datagen.common.errors import UserError

_EIGHT_WAYS = np.ones((3, 3), bool)
_CONTRAST, _LOSSY_CONTRAST = 6, 40
"""How far a channel must be from a colour to differ from it, and where edges are smoothed or compressed."""
_LEAST_BACKGROUND = 0.4
_SPECK = 4
"""Fewer pixels are no object."""


class PlainBackground:
    """Objects of one colour each, on a background of one colour. They may touch and cover each other."""

    def __call__(self, image: Image.Image) -> np.ndarray:
        pixels = np.asarray(image)
        border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        background = np.median(border, axis=0).astype(np.int16)
        # Most of a drawn scene is exactly the background, and Pillow finds the rest quickly.
        blank = Image.new("RGB", image.size, tuple(background.tolist()))
        difference = ImageChops.difference(image, blank)
        left, top, right, bottom = difference.getbbox() or (0, 0, 1, 1)
        distance = np.asarray(reduce(ImageChops.lighter, difference.crop((left, top, right, bottom)).split()))
        is_lossy = np.count_nonzero((distance > 0) & (distance <= _CONTRAST)) > _SPECK
        contrast = _LOSSY_CONTRAST if is_lossy else _CONTRAST
        whole = np.zeros(pixels.shape[:2], np.int32)
        pixels, found = pixels[top:bottom, left:right], whole[top:bottom, left:right]
        blobs, _ = ndimage.label(distance > contrast, _EIGHT_WAYS)
        count = explained = 0
        for number, box in enumerate(ndimage.find_objects(blobs), 1):
            masks, flat = _by_colour(pixels[box], blobs[box] == number, background, contrast)
            explained += flat
            for mask in masks:
                count += 1
                found[box][mask] = count
        plain, shapes = 1 - np.count_nonzero(distance > 2 * _CONTRAST) / whole.size, np.count_nonzero(blobs)
        if plain < _LEAST_BACKGROUND or (shapes > 0.02 * whole.size and explained < 0.5 * shapes):
            raise UserError(
                "The finder `plain` needs flat shapes on a background of one colour, and this looks like a "
                "photograph. Leave out the arms with `objects`, or give `objects.finder` one of your own."
            )
        return whole


def _distance(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    red, green, blue = (np.abs(pixels[..., channel] - colour[channel]) for channel in range(3))
    return np.maximum(np.maximum(red, green), blue)


def _by_colour(
    pixels: np.ndarray, blob: np.ndarray, background: np.ndarray, contrast: int
) -> tuple[list[np.ndarray], int]:
    """The masks of a blob's objects, and how many of its pixels have an object's own colour.

    A colour is an object's if it fills a block. Other pixels are edges, and go to the nearest colour.
    """
    inside = pixels[blob]
    if len(inside) >= _SPECK and (inside == inside[0]).all():
        return [blob], len(inside)
    colours, flat = _object_colours(pixels, blob, contrast)
    if not colours or (len(colours) == 1 and flat == np.count_nonzero(blob)):
        return [blob] * len(colours), flat
    nearest = np.argmin(
        [np.square(pixels - c.astype(np.int32)).sum(2) for c in (*colours, background)], axis=0
    )
    masks = []
    for index in range(len(colours)):
        parts, count = ndimage.label(blob & (nearest == index), _EIGHT_WAYS)
        for mask in (parts == part for part in range(1, count + 1)):
            if ndimage.binary_erosion(mask, np.ones((2, 2), bool)).any():
                masks.append(mask)
    return masks, flat


def _object_colours(pixels: np.ndarray, blob: np.ndarray, contrast: int) -> tuple[list[np.ndarray], int]:
    """The colours that fill a block of the blob, the commonest first, and how many of its pixels have one."""
    colours: list[np.ndarray] = []
    left, block = blob.copy(), 2 if contrast == _CONTRAST else 3
    flat, tolerance = 0, 0 if contrast == _CONTRAST else 2 * _CONTRAST
    for _ in range(12):
        if np.count_nonzero(left) < _SPECK:
            break
        codes = pixels[left].astype(np.int32) @ [1 << 16, 1 << 8, 1]
        _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
        colour = pixels[left][firsts[counts.argmax()]].astype(np.int16)
        distance = _distance(pixels, colour)
        is_this_colour = left & (distance <= tolerance)
        if not colours or ndimage.binary_erosion(is_this_colour, np.ones((block, block), bool)).any():
            colours.append(colour)
            flat += int(np.count_nonzero(is_this_colour))
        left &= distance > (contrast if tolerance else 0)
    return colours, flat
