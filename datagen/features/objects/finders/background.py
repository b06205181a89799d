"""The background of a drawing: one colour, a gradient, or a sheet of paper under uneven light."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

_GRID = 48
"""The fit looks at so many pixels along each side."""
_DEGREES = (1, 1, 2, 2, 3, 3, 4, 4)
"""The surface starts flat at the image's border, and bends more as it takes in more of the image."""
_LEAST_MISFIT, _MOST_MISFIT = 6.0, 30.0
_LEAST_GRAIN = 0.6
_STEADY_LIGHT = 0.06
"""How much a channel's share of a sheet's brightness may vary over the sheet."""


@dataclass(frozen=True)
class Background:
    colours: np.ndarray
    """[height, width, 3]"""
    noise: float
    """The usual distance of a pixel of the background from `colours`."""
    is_paper: bool


def distance(pixels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """In the channel that differs most."""
    red, green, blue = (np.abs(pixels[..., channel] - colours[..., channel]) for channel in range(3))
    return np.maximum(np.maximum(red, green), blue)


def fit_background(pixels: np.ndarray) -> Background:
    """A polynomial surface for each channel, fitted again and again to the pixels that lie near it."""
    height, width = pixels.shape[:2]
    down, across = (np.linspace(0, side - 1, _GRID).round().astype(int) for side in (height, width))
    sample = pixels[np.ix_(down, across)].astype(np.float32)
    is_near = np.pad(np.zeros((_GRID - 6, _GRID - 6), bool), 3, constant_values=True)
    for degree in _DEGREES:
        terms = _terms(degree)
        weights = np.linalg.lstsq(terms[is_near], sample[is_near], rcond=1e-3)[0]
        misfit = distance(sample, terms @ weights)
        noise = float(np.median(misfit[is_near]))
        is_near = misfit <= max(noise, np.clip(4 * noise, _LEAST_MISFIT, _MOST_MISFIT))
    colours = _surface(weights, height, width)
    return Background(colours, noise, _is_paper((terms @ weights)[is_near], noise))


def _basis(length: int, degree: int) -> np.ndarray:
    return legvander(np.linspace(-1, 1, length), degree).astype(np.float32)


def _powers(degree: int) -> tuple[np.ndarray, np.ndarray]:
    down, across = np.nonzero(np.add.outer(range(degree + 1), range(degree + 1)) <= degree)
    return down, across


def _terms(degree: int) -> np.ndarray:
    """[grid, grid, terms]"""
    basis, (down, across) = _basis(_GRID, degree), _powers(degree)
    return basis[:, None, down] * basis[None, :, across]


def _surface(weights: np.ndarray, height: int, width: int) -> np.ndarray:
    degree = _DEGREES[-1]
    down, across = _powers(degree)
    rows, columns = _basis(height, degree)[:, down], _basis(width, degree)[:, across]
    return np.stack([(rows * channel) @ columns.T for channel in weights.T], axis=2).clip(0, 255)


def _is_paper(fitted: np.ndarray, noise: float) -> bool:
    """A photograph has grain, unlike a drawn colour. Its light has one hue, unlike many a drawn gradient."""
    shares = fitted / fitted.sum(1, keepdims=True).clip(min=1)
    return noise >= _LEAST_GRAIN and float(np.ptp(shares, axis=0).max()) <= _STEADY_LIGHT
