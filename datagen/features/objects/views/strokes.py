"""Which way an object's edges run, and where in it. That tells written signs apart, with no model."""

import numpy as np
from PIL import Image
from scipy import ndimage

from datagen.features.objects.found import silhouettes
from datagen.protocol.found import Found

_SIDE, _CELLS, _DIRECTIONS = 24, 5, 8
_REACH = 2.1
"""How far the grid goes from the ink's centre, in standard deviations."""


class Strokes:
    """Histograms of gradient directions on a grid, after the slant and the size are taken out (Liu et al. 2004)."""

    width = _CELLS**2 * _DIRECTIONS

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        pixels = np.asarray(image, float)
        paper = np.broadcast_to(pixels[0, 0], pixels.shape) if found.background is None else found.background
        inks = (
            np.linalg.norm(pixels[window] - paper[window], axis=2) * mask
            for window, mask in zip(found.windows, silhouettes(found), strict=True)
        )
        return np.array([directions_of(ink) for ink in inks])


def directions_of(ink: np.ndarray) -> np.ndarray:
    """At unit length."""
    down, across = np.gradient(ndimage.gaussian_filter(_upright(ink), 0.8))
    turn = np.arctan2(down, across) * _DIRECTIONS / (2 * np.pi) - np.arange(_DIRECTIONS)[:, None, None]
    nearness = (1 - np.abs((turn + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2)).clip(min=0)
    apart = np.linspace(0.5, _SIDE - 0.5, _SIDE) * _CELLS / _SIDE - np.arange(_CELLS)[:, None] - 0.5
    cells = np.exp(-2 * apart**2)
    sums = np.sqrt(cells @ (nearness * np.hypot(down, across)) @ cells.T).ravel()
    return sums / max(float(np.linalg.norm(sums)), 1e-9)


def _upright(ink: np.ndarray) -> np.ndarray:
    """[_SIDE, _SIDE] A narrow sign is widened only halfway, so that a 1 stays narrower than a 0."""
    places, weights = np.indices(ink.shape).reshape(2, -1), ink.ravel() + 1e-9
    centre = np.average(places, axis=1, weights=weights)
    (tall, leaning), (_, wide) = np.cov(places, aweights=weights, bias=True) + np.eye(2) / 12
    slant = np.clip(leaning / tall, -1, 1)
    spreads = np.sqrt([tall, wide - 2 * slant * leaning + slant**2 * tall])
    steps = 2 * _REACH / _SIDE * spreads**0.6 * spreads.max() ** 0.4
    matrix = np.array([[steps[0], 0], [slant * steps[0], steps[1]]])
    smooth = ndimage.gaussian_filter(ink, (steps / 2 - 0.5).clip(min=0), mode="constant")
    offset = centre - matrix.sum(1) * (_SIDE - 1) / 2
    return ndimage.affine_transform(smooth, matrix, offset, (_SIDE, _SIDE), order=1, mode="grid-constant")
