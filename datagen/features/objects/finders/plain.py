"""The finder `plain`: drawings, print and handwriting on a smooth background."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

from datagen.common.errors import UserError
from datagen.features.objects.finders.background import Background, distance, fit_background
from datagen.features.objects.finders.flat import EIGHT_WAYS, SPECK, flat_parts
from datagen.features.objects.finders.line_work import encloses_paper, outlines_in
from datagen.features.objects.finders.merge_parts import is_one_object
from datagen.features.objects.finders.soft import faintest_ink, from_the_border, ink_of, soft_parts
from datagen.features.objects.found import from_map
from datagen.protocol.found import Found, Window

_CONTRAST = 6
"""How far a channel must be from an exactly flat background to differ from it."""
_LEAST_BACKGROUND = 0.4
_MOST_NOISE, _MOST_UNEXPLAINED, _MOST_CUT_OFF = 8.0, 0.05, 0.1
_FAINTER = 0.6
_TOUCHING = ("auto", "apart", "together")


class Plain:
    """An object is a blob that stands out from the background, with all that it encloses.

    `touching` says what a blob of several colours is: objects that lie `apart`, one object `together`, or with
    `auto` whichever its shape suggests. `outlines` says the same of closed lines that touch, or lie inside another.
    """

    version = 1

    def __init__(
        self,
        touching: Literal["auto", "apart", "together"] = "auto",
        outlines: Literal["apart", "together"] = "apart",
    ) -> None:
        if outlines not in _TOUCHING[1:]:
            raise UserError(f"`objects.options.outlines` is {outlines!r}. Write apart or together.")
        self._parts_outlines = outlines == "apart"
        if touching not in _TOUCHING:
            raise UserError(
                f"`objects.options.touching` is {touching!r}. Write one of {', '.join(_TOUCHING)}."
            )
        self._touching = touching

    def find(self, images: Sequence[Image.Image]) -> list[Found]:
        return [self._find_in(image) for image in images]

    def _find_in(self, image: Image.Image) -> Found:
        pixels = np.asarray(image)
        flat = _on_a_flat_colour(image)
        background, ink = flat or _on_a_smooth_background(pixels)
        numbers, strengths = np.zeros(ink.shape, np.int32), [0.0]
        hosts = {}
        for window, blob in _blobs(ink):
            inside, behind = pixels[window], background.colours[window]
            strength = float(distance(inside, behind)[blob].max())
            outline = numbers[window][blob][0]
            if outline and not (strength > _FAINTER * strengths[outline] and self._stands_alone(blob)):
                continue  # It is part of the pattern within that outline.
            for mask in self._objects_in(inside, blob, behind, is_flat=bool(flat)):
                if self._parts_outlines and (covered := numbers[window][mask]).all():
                    hosts[len(strengths)] = int(covered.min())
                numbers[window][mask] = len(strengths)
                strengths.append(strength)
        _join_dots_to_stems(numbers)
        return replace(from_map(numbers, hosts), background=background.colours, is_paper=background.is_paper)

    def _stands_alone(self, blob: np.ndarray) -> bool:
        return _is_solid(blob) or (self._parts_outlines and encloses_paper(blob))

    def _objects_in(
        self, pixels: np.ndarray, blob: np.ndarray, behind: np.ndarray, is_flat: bool
    ) -> list[np.ndarray]:
        parts = flat_parts(pixels, blob, behind[0, 0]) if is_flat else None
        if parts is None:
            parts = soft_parts(pixels, blob, behind)
        if len(parts) > 1 and self._touching != "apart":
            is_one = self._touching == "together" or is_one_object(pixels, blob, parts)
            parts = [blob] if is_one else parts
        if len(parts) != 1:
            return parts
        return outlines_in(parts[0]) if self._parts_outlines else [ndimage.binary_fill_holes(parts[0])]


def _on_a_flat_colour(image: Image.Image) -> tuple[Background, np.ndarray] | None:
    """The background and the ink, if every pixel is either exactly the border's colour or clearly another."""
    pixels = np.asarray(image)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = np.median(border, axis=0).astype(np.int16)
    difference = ImageChops.difference(image, Image.new("RGB", image.size, tuple(colour.tolist())))
    contrast = np.asarray(reduce(ImageChops.lighter, difference.split()))
    ink = contrast > _CONTRAST
    inked = np.count_nonzero(ink)
    if np.count_nonzero(contrast) - inked > SPECK or inked > (1 - _LEAST_BACKGROUND) * ink.size:
        return None
    return Background(np.broadcast_to(colour, pixels.shape), 0.0, False), ink


def _on_a_smooth_background(pixels: np.ndarray) -> tuple[Background, np.ndarray]:
    background = fit_background(pixels)
    contrast = distance(pixels, background.colours)
    ink = ink_of(contrast, background.noise)
    if background.noise > _MOST_NOISE or _is_cluttered(contrast > faintest_ink(background.noise), ink):
        raise UserError(
            "The finder `plain` needs shapes on a smooth background, and this looks like a photograph of a scene. "
            "Set `objects.finder: detector`, or leave out the arms with `objects`."
        )
    return background, ink


def _is_cluttered(differs: np.ndarray, ink: np.ndarray) -> bool:
    """Whether much of the image is neither background nor object, or its objects run out of it."""
    depth = from_the_border(ink.shape)
    covered = ndimage.binary_fill_holes(ndimage.maximum_filter(ink, 9))
    unexplained = np.mean(differs & ~covered & (depth > 0.1 * min(ink.shape)))
    return bool(
        unexplained > _MOST_UNEXPLAINED
        or ink[depth == 0].mean() > _MOST_CUT_OFF
        or ink.mean() > 1 - _LEAST_BACKGROUND
    )


def _blobs(ink: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """From the top, so that an outline comes before all that lies within it."""
    blobs, _ = ndimage.label(ink, EIGHT_WAYS)
    return ((window, blobs[window] == number) for number, window in enumerate(ndimage.find_objects(blobs), 1))


def _is_solid(blob: np.ndarray) -> bool:
    body = ndimage.binary_opening(blob, np.ones((5, 5), bool))
    return bool(body.sum() > 0.7 * blob.sum() and max(blob.shape) < 2 * min(blob.shape))


def _join_dots_to_stems(numbers: np.ndarray) -> None:
    """As in i, j and !: a dot just above or below a tall stroke, and about as wide."""
    windows = {number: slices for number, slices in enumerate(ndimage.find_objects(numbers), 1) if slices}
    sides = {number: tuple(part.stop - part.start for part in slices) for number, slices in windows.items()}
    for stem in (number for number, (height, width) in sides.items() if height > 2 * width):
        (height, width), (down, across) = sides[stem], windows[stem]
        for dot, (dot_down, dot_across) in windows.items():
            gap = max(down.start - dot_down.stop, dot_down.start - down.stop)
            is_dot = max(sides[dot]) <= min(0.4 * height, 2 * width)
            if (
                is_dot
                and 0 < gap <= 0.4 * height
                and dot_across.start < across.stop
                and across.start < dot_across.stop
            ):
                numbers[numbers == dot] = stem
