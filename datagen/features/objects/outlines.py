"""What silhouettes tell beside their views: measures of each outline, and relations between two."""

import numpy as np
from contourpy import contour_generator
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from datagen.features.objects.found import silhouettes
from datagen.features.objects.likeness import likenesses
from datagen.features.objects.rows import packed
from datagen.features.objects.spec import INSIDE, MEASURE, RELATION, TOUCHING
from datagen.protocol.found import Found

_TOUCHING_SHARE, _TOUCHING_PIXELS = 0.01, 1.5
"""Outlines touch across a gap of that share of the image's longer side, or of these pixels if they are more."""
_NEIGHBOURS = 4
"""The nearest outline is looked for among so many nearest boxes."""
_POINTS, _REACH = 96, 4
"""An outline is cut into so many equal steps, and its turn is measured over so many on each side."""
_LEAST_TURN = np.radians(40)
_LEAST_COVERED = 0.98


def outline_arrays(found: Found, side: int, most: int) -> dict[str, np.ndarray]:
    """By the name of its array, each measure [n, 1] and each packed relation. `side` is the image's longer one."""
    masks = silhouettes(found)
    contours = [_contour(mask) + box[:2] for mask, box in zip(masks, found.boxes, strict=True)]
    reach = max(_TOUCHING_SHARE * side, _TOUCHING_PIXELS)
    gaps = _gaps(contours, found.boxes, reach)
    measures = {
        "elongation": list(map(_elongation, masks)),
        "convexity": list(map(_convexity, contours)),
        "corners": list(map(_corners, contours)),
        "gap": 100 * gaps.min(1).clip(max=side) / side,
    }
    relations = {TOUCHING: gaps <= reach, INSIDE: _inside(found), **likenesses(masks)}
    others = ~np.eye(len(found), dtype=bool)
    return {
        **{MEASURE + name: np.reshape(values, (-1, 1)) for name, values in measures.items()},
        **{RELATION + name: packed(holds & others, most) for name, holds in relations.items()},
    }


def _contour(mask: np.ndarray) -> np.ndarray:
    """[points, 2] Across and down, once around. The last point is the first again."""
    lines = contour_generator(z=np.pad(mask, 1).astype(float)).lines(0.5)
    return max(map(np.asarray, lines), key=len) - 0.5


def _elongation(mask: np.ndarray) -> float:
    """Its length over its width, by its moments."""
    centred = (places := np.argwhere(mask)) - places.mean(0)
    least, most = np.linalg.eigvalsh(centred.T @ centred / len(places)) + 1 / 12
    return float(np.sqrt(most / least))


def _convexity(contour: np.ndarray) -> float:
    """The share of its convex hull that it fills, with an allowance for the dents of the pixel grid."""
    hull, (x, y) = ConvexHull(contour), contour.T
    return min(1.0, (abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 + 0.3 * hull.area) / hull.volume)


def _corners(contour: np.ndarray) -> int:
    """The places at which it turns sharply, inwards or outwards. A circle has none."""
    lengths = np.r_[0, np.cumsum(np.linalg.norm(np.diff(contour, axis=0), axis=1))]
    points = np.interp(np.linspace(0, lengths[-1], _POINTS, endpoint=False), lengths, contour @ [1, 1j])
    reach = max(_REACH, min(2 * _REACH, round(3 * _POINTS / lengths[-1])))  # At least three pixels.
    turns = np.angle((np.roll(points, -reach) - points) * (points - np.roll(points, reach)).conj())
    sharpness = np.abs(turns) + np.arange(_POINTS) * 1e-9  # Of equal neighbours, one counts.
    is_peak = sharpness == ndimage.maximum_filter1d(sharpness, 2 * reach + 1, mode="wrap")
    return int((is_peak & (sharpness > _LEAST_TURN + 2 * np.pi * (reach - _REACH) / _POINTS)).sum())


def _gaps(contours: list[np.ndarray], boxes: np.ndarray, always_within: float) -> np.ndarray:
    """[n, n] In pixels, between each outline and those near it. Any other is infinitely far."""
    apart = np.maximum(boxes[:, None, :2] - boxes[None, :, 2:], boxes[None, :, :2] - boxes[:, None, 2:])
    between_boxes = np.linalg.norm(apart.clip(min=0), axis=2)
    is_near = (between_boxes.argsort(1).argsort(1) <= _NEIGHBOURS) | (between_boxes <= always_within)
    trees, gaps = list(map(KDTree, contours)), np.full(is_near.shape, np.inf)
    for first, second in np.argwhere(np.triu(is_near | is_near.T, 1)):
        gaps[first, second] = gaps[second, first] = trees[first].query(contours[second])[0].min()
    return gaps


def _inside(found: Found) -> np.ndarray:
    """[n, n] Whether the first lies within the outline of the second."""
    boxes, masks = found.boxes, silhouettes(found)
    inside = np.all((boxes[:, None, :2] >= boxes[:, :2]) & (boxes[:, None, 2:] <= boxes[:, 2:]), axis=2)
    np.fill_diagonal(inside, False)
    for inner, outer in np.argwhere(inside):
        (left, top), (height, width) = boxes[inner, :2] - boxes[outer, :2], masks[inner].shape
        behind = ndimage.binary_fill_holes(masks[outer])[top : top + height, left : left + width]
        inside[inner, outer] = behind[masks[inner]].mean() >= _LEAST_COVERED
    return inside
