"""The places and silhouettes of found objects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from datagen.protocol.found import Found


def from_map(numbers: np.ndarray, hosts: Mapping[int, int] | None = None) -> Found:
    """From [height, width]: 0 for the background, and a number for each object.

    `hosts` says which lie within a lower number, whose silhouette goes on behind them.
    """
    windows = {number: slices for number, slices in enumerate(ndimage.find_objects(numbers), 1) if slices}
    members = {number: [number] for number in windows}
    for inner, host in sorted((hosts or {}).items(), reverse=True):
        if inner in windows and host in windows:
            members[host] += members[inner]
            pairs = zip(windows[host], windows[inner], strict=True)
            windows[host] = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
    boxes = [(across.start, down.start, across.stop, down.stop) for down, across in windows.values()]
    masks = [np.isin(numbers[window], members[number]) for number, window in windows.items()]
    return Found(np.array(boxes, int).reshape(-1, 4), masks)


def centres(found: Found) -> np.ndarray:
    """[objects, 2] Across and down, in pixels: the middle of each silhouette's weight, or else of its box."""
    if found.masks is None:
        return (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
    within = [[part.mean() + 0.5 for part in np.nonzero(mask)[::-1]] for mask in found.masks]
    return found.boxes[:, :2] + np.reshape(within, (-1, 2))


def in_order(found: Found, order: Sequence[int]) -> Found:
    masks = None if found.masks is None else [found.masks[at] for at in order]
    return replace(found, boxes=found.boxes[list(order)], masks=masks)


def silhouettes(found: Found) -> Sequence[np.ndarray]:
    """The masks, or else the whole boxes."""
    if found.masks is not None:
        return found.masks
    return [np.ones((bottom - top, right - left), bool) for left, top, right, bottom in found.boxes.tolist()]


def is_hidden(found: Found, box: Sequence[int], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which of these points lie in the box of an object in front of `box`: one that ends lower in the image."""
    hidden = np.zeros(np.broadcast_shapes(x.shape, y.shape), bool)
    for left, top, right, bottom in found.boxes[found.boxes[:, 3] > box[3]].tolist():
        hidden |= (left <= x) & (x < right) & (top <= y) & (y < bottom)
    return hidden
