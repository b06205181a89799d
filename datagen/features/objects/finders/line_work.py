"""Closed outlines that touch one another. Each encloses a region of paper, and that region is the object."""

import numpy as np
from scipy import ndimage

_LEAST_WIDTH = 4.0
"""Of a region, in strokes. The loops of a printed 8 are narrower."""
_LEAST_FREE = 0.68
"""The share of an object's border that it has with no other. A stripe or a half of one shape has less."""
_LEAST_WITHIN = 0.8
"""The share of its border that an inner outline has with the one around it."""
_WAIST = 3.5
"""Half the length of a narrow contact, in strokes."""
_NOTCH = 0.66
"""The share of a point's surroundings that lies within the rim. It is a half on a straight one."""
_MOST_LEFT_OVER = 0.25
"""Of the enclosed paper, in regions that are no object, such as the gap between three outlines."""


def encloses_paper(blob: np.ndarray) -> bool:
    """Whether it is a closed line, and no dot, stroke or speckle."""
    hole = int(ndimage.binary_fill_holes(blob).sum() - blob.sum())
    return hole >= (2 * _stroke_width(blob)) ** 2


def outlines_in(blob: np.ndarray) -> list[np.ndarray]:
    """The filled silhouette of each outline of a blob of ink. Any other blob is one object."""
    whole = ndimage.binary_fill_holes(blob)
    regions, count = ndimage.label(whole & ~blob)
    if count < 2:
        return [whole]
    areas, stroke = np.bincount(regions.ravel())[1:], _stroke_width(blob)
    wide = 1 + np.flatnonzero(areas >= (_LEAST_WIDTH * stroke) ** 2)
    if len(wide) < 2:
        return [whole]
    shares = _border_shares(np.where(np.isin(regions, wide), regions, -whole.astype(int)), count)
    outer, around = _outer_and_inner(wide.tolist(), shares)
    objects = [*outer, *around]
    if len(objects) < 2 or areas[np.subtract(objects, 1)].sum() < (1 - _MOST_LEFT_OVER) * areas.sum():
        return [whole]
    owners = _nearest(np.where(np.isin(regions, objects), regions, -1))
    owners[~whole | np.isin(regions, np.setdiff1d(wide[shares[wide, 0] == 0], objects))] = 0
    masks = [
        np.isin(owners, [each, *(inner for inner in around if around[inner] == each)]) for each in objects
    ]
    return masks if len(outer) < 2 or _meet_at_a_waist(masks[: len(outer)], stroke) else [whole]


def _meet_at_a_waist(masks: list[np.ndarray], stroke: float) -> bool:
    """That is a narrow contact, or a notch. Where a line only divides one shape, the rim runs on past it."""
    together = np.pad(np.any(masks, axis=0), 1)
    depth = ndimage.distance_transform_edt(together)[1:-1, 1:-1]
    contact = (depth > 0) & (np.sum([ndimage.maximum_filter(mask, 3) for mask in masks], axis=0) > 1)
    covered = ndimage.uniform_filter((depth > 0) * 1.0, 2 * round(3 + 2 * stroke) + 1, mode="constant")
    is_narrow = depth.max(where=contact, initial=0) <= _WAIST * stroke
    return bool(is_narrow or covered.max(where=contact & (depth < 1.5), initial=0) >= _NOTCH)


def _outer_and_inner(regions: list[int], shares: np.ndarray) -> tuple[list[int], dict[int, int]]:
    """The regions that are objects on the open paper, and for each object within one of those, that one."""
    gaps = [each for each in regions if not shares[each, 0] and shares[each].max() < _LEAST_WITHIN]
    outer = [each for each in regions if shares[each, 0] and shares[each, [0, *gaps]].sum() >= _LEAST_FREE]
    return outer, {each: host for each in regions for host in outer if shares[each, host] >= _LEAST_WITHIN}


def _stroke_width(blob: np.ndarray) -> float:
    padded = np.pad(blob, 1)
    edges = np.count_nonzero(np.diff(padded, axis=0)) + np.count_nonzero(np.diff(padded, axis=1))
    return max(1.0, 2 * blob.sum() / edges)


def _nearest(numbers: np.ndarray) -> np.ndarray:
    """Each -1 becomes the nearest other number."""
    return numbers[
        tuple(ndimage.distance_transform_edt(numbers < 0, return_distances=False, return_indices=True))
    ]


def _border_shares(numbers: np.ndarray, count: int) -> np.ndarray:
    """[regions, regions] How much of each one's border it has with each other. The open paper is 0, and ink -1."""
    owners, lengths = _nearest(np.pad(numbers, 1)), np.zeros((count + 1, count + 1))
    for first, second in ((owners[1:], owners[:-1]), (owners[:, 1:], owners[:, :-1])):
        np.add.at(lengths, (first[first != second], second[first != second]), 1)
    lengths += lengths.T
    return lengths / lengths.sum(1, keepdims=True).clip(min=1)
