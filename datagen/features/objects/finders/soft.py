"""Blobs whose edges are smoothed, compressed or photographed, and their smooth patches."""

import numpy as np
from scipy import ndimage

from datagen.features.objects.finders.background import distance
from datagen.features.objects.finders.flat import EIGHT_WAYS

_FAINTEST, _NOISES = 14.0, 4.0
"""Ink differs from the background by so many levels, and by so many times its noise."""
_EDGE_REACH = 7
_CLEAR = 2.0
"""An object's strongest ink is so many times stronger than the faintest."""
_LEAST_SIDE = 0.02
"""Of the image's longer side. Anything shorter is dust."""
_STEP = 36
"""Across two pixels, a greater change is an edge and no shading."""
_LEAST_PATCH = 0.06
_HALO_REACH, _HALO = 14, 0.35
"""JPEG leaves ghosts of up to this size within so many pixels of an edge, with this share of its contrast."""
_RIM = 0.08
"""Of the image's shorter side. What touches the border and stays so near it is the edge of the sheet."""
_SAME_INK, _SAME_SURFACE = 0.95, 0.99


def faintest_ink(noise: float) -> float:
    return max(_FAINTEST, _NOISES * noise)


def ink_of(contrast: np.ndarray, noise: float) -> np.ndarray:
    """[height, width] An edge lies where the contrast is half of the highest nearby."""
    faintest = faintest_ink(noise)
    ink = (contrast > faintest) & (contrast >= 0.5 * ndimage.maximum_filter(contrast, _EDGE_REACH))
    blobs, count = ndimage.label(ink, EIGHT_WAYS)
    depth, is_kept = from_the_border(ink.shape), np.zeros(count + 1, bool)
    for number, window in enumerate(ndimage.find_objects(blobs), 1):
        if max(part.stop - part.start for part in window) < max(3, _LEAST_SIDE * max(ink.shape)):
            continue
        blob = blobs[window] == number
        around = tuple(slice(max(0, part.start - _HALO_REACH), part.stop + _HALO_REACH) for part in window)
        ghost = _HALO * contrast[around].max() if min(blob.shape) <= _HALO_REACH else 0
        is_clear = contrast[window][blob].max() > max(_CLEAR * faintest, ghost)
        is_rim = depth[window][blob].min() == 0 and np.median(depth[window][blob]) < _RIM / 2 * min(ink.shape)
        is_kept[number] = is_clear and not is_rim
    return is_kept[blobs]


def from_the_border(shape: tuple[int, ...]) -> np.ndarray:
    """[height, width] In pixels."""
    down, across = (np.minimum(np.arange(side), np.arange(side)[::-1]) for side in shape)
    return np.minimum.outer(down, across)


def soft_parts(pixels: np.ndarray, blob: np.ndarray, background: np.ndarray) -> list[np.ndarray]:
    """The masks of a blob's patches of different inks. Each pixel of an edge goes to the nearest patch."""
    padded = np.pad(pixels.astype(np.int16), ((1, 1), (1, 1), (0, 0)), "edge")
    down, across = (
        distance(padded[2:, 1:-1], padded[:-2, 1:-1]),
        distance(padded[1:-1, 2:], padded[1:-1, :-2]),
    )
    patches, count = ndimage.label(
        ndimage.binary_opening(blob & (np.maximum(down, across) < _STEP), EIGHT_WAYS)
    )
    sizes = np.bincount(patches.ravel(), minlength=count + 1)
    kept = 1 + np.flatnonzero(sizes[1:] >= _LEAST_PATCH * blob.sum())
    colours = np.reshape([pixels[patches == number].mean(0) for number in kept], (-1, 3))
    if len(kept) < 2 or _are_one_ink(colours, background[blob].mean(0)):
        return [blob]
    nearest = ndimage.distance_transform_edt(
        ~np.isin(patches, kept), return_distances=False, return_indices=True
    )
    return [blob & (patches[tuple(nearest)] == number) for number in kept]


def _are_one_ink(colours: np.ndarray, background: np.ndarray) -> bool:
    """Whether they are one colour laid on more or less thickly, or one colour in more or less light."""
    return are_parallel(colours - background, _SAME_INK) or are_parallel(colours, _SAME_SURFACE)


def are_parallel(vectors: np.ndarray, least_cosine: float) -> bool:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return bool((units @ units.T > least_cosine).all())
