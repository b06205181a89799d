"""Images that are copies of one another, though one was resized or compressed again.

Thumbnails propose pairs, through a k-d tree. The images themselves then decide: two are copies if they differ
nowhere by more than their sizes and encodings explain. Two photographs of one thing differ by more.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.digests import Photo
from datagen.files.images import decode
from datagen.files.survey import THUMBNAIL_SIDE, Read, Survey
from datagen.protocol.ties import Ties
from datagen.storage.folder import Folder

VERSION = 1
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_FREQUENCIES = 4
"""Of a thumbnail's brightness, along each side. A k-d tree is slow in many more dimensions."""
_NEIGHBOURS = 4
_RADIUS = 6.5
"""In grey levels, as a root mean square over those frequencies. A copy lies within 1, unless it is tiny."""
_MOST_THUMBNAIL_GAP = 10.0
"""The same over the whole thumbnail."""

_COMPARED_SIDE = 96
_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BOX, Image.Resampling.NEAREST)
"""Ways in which the smaller image may have been made. The smooth filters all give much the same as the first."""
_HOPELESS = 5.0
"""No other filter explains a difference that is so many times too large with the first."""


def near_copies(photos: Sequence[Photo], found: Survey, read: Read, memos: Folder) -> dict[str, str]:
    """For the digest of each image that has a near copy, the least digest among all its copies."""
    rows = {photo.digest: row for row, photo in enumerate(photos) if found.sizes[row, 0]}
    digests = sorted(rows)
    memo = f"copies-{content_key(VERSION, digests)}.json"
    with suppress(OSError, ValueError, KeyError):
        return memos.read_sealed(memo)["copies"]
    distinct = [rows[digest] for digest in digests]
    sets = _sets_of_copies([photos[row] for row in distinct], found[distinct], read) if distinct[1:] else []
    copies = {digests[at]: digests[members[0]] for members in sets if len(members) > 1 for at in members}
    with suppress(OSError, UserError):  # Without a memo the next run is only slower.
        memos.write_sealed(memo, {"copies": copies})
    return copies


def _sets_of_copies(photos: Sequence[Photo], found: Survey, read: Read) -> list[list[int]]:
    """A poor copy may pass for that of two similar photographs. It joins only the one that it matches best."""
    greys = found.grey_range()

    @lru_cache(maxsize=2 * _NEIGHBOURS)
    def image(row: int) -> Image.Image:
        return decode(read(photos[row]), photos[row].path, greys)

    def quality(row: int) -> tuple[int, float, int]:
        return found.sizes[row].prod(), -found.steps[row], row

    def mismatch(first: int, second: int) -> float:
        if _need_equal_pixels(found, first, second):
            return float(image(first).tobytes() != image(second).tobytes())
        return _mismatch((image(first), image(second)), found.steps[[first, second]])

    matches: dict[int, list[tuple[float, int]]] = {}
    for pair in _likely_pairs(found):
        if (difference := mismatch(*pair)) < 1:
            poorer, better = sorted(pair, key=quality)
            matches.setdefault(poorer, []).append((difference, better))
    ties = Ties(len(photos))
    for poorer, candidates in matches.items():
        ties.join(poorer, min(candidates)[1])
    return ties.sets()


def _need_equal_pixels(found: Survey, first: int, second: int) -> bool:
    """Drawings of one size and encoding come from one generator, whose scenes may differ by very little."""
    return bool(
        found.are_drawings[first]
        and found.are_drawings[second]
        and found.steps[first] == found.steps[second]
        and (found.sizes[first] == found.sizes[second]).all()
    )


def _likely_pairs(found: Survey) -> Iterator[tuple[int, int]]:
    """Each image with its nearest few, where their thumbnails are close."""
    from scipy.spatial import KDTree  # It takes a third of a second, which a remembered data set is spared.

    thumbnails = _on_one_scale(found)
    points = _low_frequencies(thumbnails)
    reach = _RADIUS * THUMBNAIL_SIDE
    _, nearest = KDTree(points).query(points, _NEIGHBOURS + 1, eps=1, distance_upper_bound=reach)
    rows, columns = np.nonzero(nearest < len(points))
    pairs = np.unique(np.sort(np.stack([rows, nearest[rows, columns]], 1)), axis=0)
    for first, second in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        gap = np.sqrt(np.square(thumbnails[first] - thumbnails[second]).mean())
        if gap <= (0 if _need_equal_pixels(found, first, second) else _MOST_THUMBNAIL_GAP):
            yield first, second


def _on_one_scale(found: Survey) -> np.ndarray:
    thumbnails = found.thumbnails.astype(np.float32)
    if scale := found.grey_range():
        (black, white), deep = scale, found.are_deep
        least, most = found.greys[deep].T[:, :, None, None, None]
        values = least + thumbnails[deep] / 255 * (most - least)
        thumbnails[deep] = 255 * ((values - black) / (white - black)).clip(0, 1)
    return thumbnails


def _low_frequencies(thumbnails: np.ndarray) -> np.ndarray:
    """[n, frequencies² + 2] The brightness's lowest cosine coefficients, and the mean tint."""
    from scipy.fft import dctn

    brightness = thumbnails @ _LUMA
    coefficients = dctn(brightness, axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES]
    tint = (thumbnails[..., ::2] - brightness[..., None]).mean((1, 2)) * THUMBNAIL_SIDE / 2
    return np.concatenate([coefficients.reshape(len(thumbnails), -1), tint], 1)


def _mismatch(images: tuple[Image.Image, Image.Image], steps: np.ndarray) -> float:
    """Under 1 for copies. `steps` say how coarsely each one's encoding has rounded it."""
    small = min(each.width for each in images), min(each.height for each in images)
    scale = min(1, _COMPARED_SIDE / max(small))
    size = max(2, round(small[0] * scale)), max(2, round(small[1] * scale))
    rounding = max(step * size[0] / each.width for each, step in zip(images, steps, strict=True))
    resampling = 0 if images[0].size == images[1].size else scale
    for resample in _FILTERS if resampling else _FILTERS[:1]:
        first, second = (
            np.asarray(each.resize(small, resample).resize(size, Image.Resampling.BILINEAR), np.float32)
            for each in images
        )
        if not 1 <= (excess := _excess(first, second, rounding, resampling)) < _HOPELESS:
            break
    return excess


def _excess(first: np.ndarray, second: np.ndarray, rounding: float, resampling: float) -> float:
    """The largest of three differences between two images [h, w, 3], each as a multiple of what a copy may have.

    The allowances are in grey levels. They were set on copies of birds and CIFAR-100, against photographs of the
    same SET cards. `resampling` is the size of the resized image's pixels, which is 0 if neither was resized.
    """
    from scipy.ndimage import gaussian_filter, uniform_filter

    brightness = np.stack([first, second]) @ _LUMA
    smooth = gaussian_filter(brightness, (0, 1.5, 1.5))
    edges = gaussian_filter(np.hypot(*np.gradient(smooth[0])), 1.5)
    outline = (np.abs(smooth[0] - smooth[1]) / (3 + rounding / 4 + resampling * edges / 2)).max()
    if outline >= 1:
        return float(outline)
    colour = np.abs(gaussian_filter(first - second, (3, 3, 0))).max() / (8 + 0.7 * rounding + 3 * resampling)
    # A copy loses fine grain, and gains none. Two exposures each have their own.
    grain, other = brightness - smooth
    variance, others, shared = uniform_filter(np.stack([grain**2, other**2, grain * other]), (0, 5, 5))
    unshared = np.median(np.sqrt((np.minimum(variance, others) - shared).clip(0))) / (1.5 + rounding / 4)
    return float(max(outline, colour, unshared))
