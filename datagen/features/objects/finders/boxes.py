"""From all that a detector proposes to one box for each object. Boxes are [n, 4]: left, top, right, bottom."""

import numpy as np

_SAME_OBJECT = 0.5
"""The intersection over union above which two boxes show one object."""
_INSIDE = 0.85
_FILLED = 0.75
_CREDIBLE = 0.3
"""Of a box's score. What lies in it with a lower one is a part of its object."""
_MOST_PROPOSALS = 512


def one_box_each(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The best first. Left out are boxes around several objects, second boxes of one, and boxes of its parts."""
    best = np.argsort(-scores, kind="stable")[:_MOST_PROPOSALS]
    boxes, scores = boxes[best], scores[best]
    inside = covered_shares(boxes) > _INSIDE
    same = overlaps(boxes, boxes) >= _SAME_OBJECT
    kept: list[int] = []
    for at in range(len(boxes)):
        if (same[at, kept] | inside[at, kept] | inside[kept, at]).any():
            continue
        within = np.flatnonzero(inside[:, at] & (scores >= _CREDIBLE * scores[at]))
        if not _is_around_several(boxes[at], boxes[within]):
            kept.append(at)
    return boxes[kept]


def _is_around_several(box: np.ndarray, within: np.ndarray) -> bool:
    """Whether smaller boxes of different objects reach all its sides."""
    smaller = within[overlaps(within, box[None])[:, 0] < _FILLED]
    if not (overlaps(smaller, smaller) < _SAME_OBJECT).any():
        return False
    around = np.concatenate([smaller[:, :2].min(0), smaller[:, 2:].max(0)])
    return bool(overlaps(around[None], box[None])[0, 0] > _INSIDE)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[first, second] Intersection over union."""
    shared = _intersections(first, second)
    return shared / (_areas(first)[:, None] + _areas(second) - shared).clip(min=1e-9)


def covered_shares(boxes: np.ndarray) -> np.ndarray:
    """[n, n] The share of each box that lies in each other."""
    return _intersections(boxes, boxes) / _areas(boxes)[:, None].clip(min=1e-9)


def _intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    starts, ends = (
        np.maximum(first[:, None, :2], second[:, :2]),
        np.minimum(first[:, None, 2:], second[:, 2:]),
    )
    return (ends - starts).clip(min=0).prod(2)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)
