"""The views of what an object is painted with: its colour, and how fully that covers it."""

import colorsys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from datagen.features.objects.found import is_hidden
from datagen.features.objects.spec import EDITION
from datagen.protocol.found import Found, Window

_CORE = 0.4
"""The core of a silhouette lies deeper than this share of its greatest depth."""
_SOLID = 0.7
"""A core with this share of the strongest contrast is fully painted."""
_SAME_INK = 0.85
_FAINTEST, _FAINTEST_SHARE = 28.0, 0.25
"""Ink differs from the background by so many levels, or by this share of the object's strongest contrast."""
_SPARSE = 0.3
"""With a smaller share of ink, the strongest tenth of a silhouette's pixels would take in paper and soft edges."""
_SMEAR = 2
"""In pixels: how far beside a line its colour may lie."""
_CENTRE = 0.3
"""Of a box without a silhouette, the ellipse of this radius is sure to show the object."""
_GREY = 0.04
"""In a render or a photograph, light alone gives a grey object so much chroma."""


@dataclass(frozen=True)
class Colour:
    """The hue as a direction, then saturation and value, which count less. For a grey, value counts in full."""

    edition: int = EDITION
    width = 5

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        pixels = np.asarray(image)
        if found.masks is None:
            return np.array([_lit_colour(pixels[window][is_centre]) for window, is_centre in _centres(found)])
        if found.background is None:
            pairs = zip(found.windows, found.masks, strict=True)
            return np.array([colour_point(np.median(pixels[window][mask], axis=0)) for window, mask in pairs])
        return np.array([colour_point(paint.colour) for paint in _paints(pixels, found, self.edition)])


@dataclass(frozen=True)
class Fill:
    """0 for an outline, 1 for a solid, and between them for hatching. Without a background, all are solid."""

    edition: int = EDITION
    width = 1

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        if found.masks is None or found.background is None:
            return np.ones((len(found), 1))
        return np.array([[paint.fill] for paint in _paints(np.asarray(image), found, self.edition)])


def colour_point(colour: Sequence[float] | np.ndarray) -> np.ndarray:
    hue, saturation, value = colorsys.rgb_to_hsv(*(part / 255 for part in colour))
    vivid, angle = np.clip(saturation * value / 0.06, 0, 1), 2 * np.pi * hue
    lightness = (1 - vivid) * 2 * (value - 0.5)
    return np.array([vivid * np.cos(angle), vivid * np.sin(angle), 0.3 * saturation, 0.3 * value, lightness])


def _centres(found: Found) -> Iterator[tuple[Window, np.ndarray]]:
    """Of each box, the middle of what no other box hides."""
    for box, window in zip(found.boxes.tolist(), found.windows, strict=True):
        (left, top, right, bottom), (down, across) = box, np.ogrid[window]
        reach = np.hypot(
            (across + 0.5 - left) / (right - left) - 0.5, (down + 0.5 - top) / (bottom - top) - 0.5
        )
        centre = reach <= max(_CENTRE, reach.min())
        free = (reach <= 0.5) & ~is_hidden(found, box, across, down)
        yield (
            window,
            next(
                candidate
                for candidate in (centre & free, free, centre)
                if candidate.sum() >= 0.2 * centre.sum()
            ),
        )


def _lit_colour(pixels: np.ndarray) -> np.ndarray:
    """Light changes a surface's saturation and value from place to place, so only its hue tells much."""
    point = colour_point(colour := np.median(pixels, axis=0))
    vivid = np.clip(np.ptp(colour) / 255 / _GREY - 1, 0, 1)
    point[:2] *= vivid / max(float(np.hypot(*point[:2])), 1e-9)
    point[4] *= 0.2
    return point


@dataclass(frozen=True)
class _Paint:
    colour: np.ndarray
    fill: float


def _paints(pixels: np.ndarray, found: Found, edition: int) -> Iterator[_Paint]:
    assert found.masks is not None and found.background is not None
    for window, mask in zip(found.windows, found.masks, strict=True):
        object_pixels = pixels[window][mask]
        if (object_pixels == object_pixels[0]).all():
            yield _Paint(object_pixels[0], 1.0)
            continue
        behind = found.background[window][mask].astype(float)
        depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1][mask]
        differences, is_core = object_pixels - behind, depth > _CORE * depth.max()
        is_ink = _is_ink(differences)
        if edition > 1 and _is_line_work(is_ink, is_core):
            difference, fill = _drawn_in_lines(differences, is_core, is_ink, mask)
        else:
            difference, fill = _laid_on(differences, is_core)
        paper = behind.mean(0)
        gain = paper.max() / paper.clip(min=1) if found.is_paper else 1
        yield _Paint(((paper + difference) * gain).clip(0, 255), fill)


def _is_ink(differences: np.ndarray) -> np.ndarray:
    strengths = np.linalg.norm(differences, axis=1)
    return strengths >= min(_FAINTEST, _FAINTEST_SHARE * strengths.max())


def _is_line_work(is_ink: np.ndarray, is_core: np.ndarray) -> bool:
    """Whether most of the core is paper."""
    return bool(is_ink[is_core].mean() < 0.5)


def _drawn_in_lines(
    differences: np.ndarray, is_core: np.ndarray, is_ink: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, float]:
    """As `_laid_on`. The colour is that of the outline, however thin it is and whatever it encloses."""
    is_own = ~_is_enclosed(is_ink, mask)
    ink, strengths = differences[is_own], np.linalg.norm(differences[is_own], axis=1)
    share = 0.1 * min(1, is_ink[is_own].mean() / _SPARSE)
    strongest = ink[strengths >= np.quantile(strengths, 1 - share)].mean(0)
    peak = max(float(np.linalg.norm(strongest)), 1e-9)
    cover = float(differences[is_core].mean(0) @ strongest) / peak**2
    return _with_strength(ink.sum(0), peak), float(np.clip(cover / _SOLID, 0, 1))


def _is_enclosed(is_ink: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Which of the silhouette's pixels belong to strokes that lie inside its outline, and do not touch it."""
    ink = np.zeros_like(mask)
    ink[mask] = is_ink
    strokes, _ = ndimage.label(ink, np.ones((3, 3)))
    on_the_rim = np.unique(strokes[ink & ~ndimage.binary_erosion(ndimage.binary_fill_holes(mask))])
    outline = np.isin(strokes, on_the_rim)
    if not outline.any():
        return np.zeros_like(is_ink)
    return (ndimage.binary_dilation(ink & ~outline, iterations=_SMEAR) & ~outline)[mask]


def _with_strength(total: np.ndarray, peak: float) -> np.ndarray:
    """JPEG smears a thin line's colour, and keeps its sum. So the hue comes from the `total` of all the pixels."""
    return total * peak / max(float(np.linalg.norm(total)), 1e-9)


def _laid_on(differences: np.ndarray, is_core: np.ndarray) -> tuple[np.ndarray, float]:
    """How an object's colour differs from the background, and its fill, from its pixels' `differences` [n, 3]."""
    strengths = np.linalg.norm(differences, axis=1)
    strongest = differences[strengths >= np.quantile(strengths, 0.9)].mean(0)
    peak, core = max(float(np.linalg.norm(strongest)), 1e-9), differences[is_core].mean(0)
    cover = float(core @ strongest) / peak**2
    has_own_colour = np.linalg.norm(core) > 0.2 * peak and cover * peak < _SAME_INK * np.linalg.norm(core)
    if cover >= _SOLID or has_own_colour:
        return np.median(differences[is_core], axis=0), 1.0
    return _with_strength(differences.sum(0), peak), max(0.0, cover) / _SOLID
