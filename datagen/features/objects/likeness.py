"""Which silhouettes of an image are alike: as they are, or up to size, turning or mirroring."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from datagen.features.objects.spec import LIKENESSES

_RADII, _ANGLES = np.linspace(0.4, 1.6, 7), np.linspace(0, 2 * np.pi, 128, endpoint=False)
"""A polar grid about the centre, in radii of the disc with the same moment of inertia."""
_MOST_PIXELS = 96
"""A longer silhouette is thinned out."""
_PIXELS, _SHARE = 0.4, 0.02
"""Like outlines are no further apart, on average, than these pixels plus this share of a radius."""


class _Form(NamedTuple):
    radius: float
    pixel: float
    """The side of a pixel, in radii."""
    depths: np.ndarray
    """[radii, angles] How far inside the outline each point of the grid lies, in radii. Outside it is negative."""


def _form_of(mask: np.ndarray) -> _Form:
    step = -(-max(mask.shape) // _MOST_PIXELS)
    places = np.argwhere(mask := mask[::step, ::step] if mask[::step, ::step].any() else mask)
    radius = float(np.sqrt(2 * places.var(0).sum() + 1 / 3))
    padded = np.pad(mask, margin := int(radius) + 2)
    inwards, outwards = (ndimage.distance_transform_edt(side) - 0.5 for side in (padded, ~padded))
    depth = np.where(padded, inwards, -outwards)
    grid = radius * _RADII[:, None] * np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])[:, None]
    points = grid + (places.mean(0) + margin)[:, None, None]
    return _Form(
        radius * step, 1 / radius, ndimage.map_coordinates(depth, points, order=1, mode="nearest") / radius
    )


def likenesses(masks: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """[n, n] for each of `LIKENESSES`. To be alike up to something includes being alike without it."""
    outlines, sizes = _misfits(masks)
    at_one_size = outlines <= 1
    return dict(zip(LIKENESSES, [*(at_one_size & (sizes <= 1)), *at_one_size], strict=True))


def _misfits(masks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """How far apart the outlines of each two are at one size, and how far their sizes are, in tolerances.

    The first is [3, n, n]: as they lie, turned at best, and also mirrored if that is better.
    """
    forms = list(map(_form_of, masks))
    radii, depths = np.array([form.radius for form in forms]), np.array([form.depths for form in forms])
    spectra, squares = np.fft.rfft(depths), np.square(depths).sum((1, 2))
    turned, mirrored = (
        np.fft.irfft(np.einsum("ark,brk->abk", spectra, others), len(_ANGLES))
        for others in (spectra.conj(), spectra)
    )
    products = np.stack([turned[..., 0], turned.max(2), np.maximum(turned.max(2), mirrored.max(2))])
    apart = np.sqrt((squares[:, None] + squares - 2 * products).clip(min=0) / depths[0].size)
    tolerance = _PIXELS * np.maximum.outer(*[[form.pixel for form in forms]] * 2) + _SHARE
    return apart / tolerance, np.abs(np.subtract.outer(np.log(radii), np.log(radii))) / tolerance
