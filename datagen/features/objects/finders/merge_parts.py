"""Whether the patches of one blob are one object, or several that touch."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from datagen.features.objects.finders.soft import are_parallel

_DEEPEST_DENT, _DENT_SHARE = 1.5, 0.02
"""In pixels, and of the longer side. The pixel grid alone dents a convex shape so much."""
_LEAST_SHARE = 0.15
_SQUARISH = 1.15
_THICKEST_OUTLINE = 0.16
"""Of the blob's shorter side."""
_SAME_HUE, _LEAST_HUE = 0.95, 12


def is_one_object(pixels: np.ndarray, blob: np.ndarray, parts: Sequence[np.ndarray]) -> bool:
    """It is if one patch outlines the rest, if the patches shade a convex shape, or if they cut one."""
    whole = ndimage.binary_fill_holes(blob)
    if any(_is_outline(part, whole) for part in parts):
        return True
    # Objects that overlap make a shape that is longer than either. The pieces of one shape do not.
    is_compact = max(whole.shape) <= _SQUARISH * min(whole.shape) or _compactness(whole) > max(
        map(_compactness, parts)
    )
    if not (is_compact and _is_convex(whole)):
        return False
    are_pieces = all(part.sum() >= _LEAST_SHARE * whole.sum() and _is_convex(part) for part in parts)
    return are_pieces or _is_shading([np.median(pixels[part], axis=0) for part in parts])


def _is_outline(part: np.ndarray, whole: np.ndarray) -> bool:
    depth = ndimage.distance_transform_edt(np.pad(whole, 1))[1:-1, 1:-1]
    is_thin = np.quantile(depth[part], 0.9) <= max(3, _THICKEST_OUTLINE * min(whole.shape))
    return bool(is_thin and part[depth == 1].mean() > 0.75)


def _is_convex(mask: np.ndarray) -> bool:
    edge = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    sides = ConvexHull(edge, qhull_options="QJ").equations if len(edge) > 3 else np.zeros((1, 3))
    dents = -(edge @ sides[:, :2].T + sides[:, 2]).max(1)
    return bool(dents.max() <= _DEEPEST_DENT + _DENT_SHARE * max(mask.shape))


def _is_shading(colours: Sequence[np.ndarray]) -> bool:
    """Three or more shades of one hue, or of grey."""
    hues = np.array([colour - colour.mean() for colour in colours])
    return len(colours) > 2 and are_parallel(hues[np.linalg.norm(hues, axis=1) > _LEAST_HUE], _SAME_HUE)


def _compactness(mask: np.ndarray) -> float:
    """1 for a disc."""
    return float(mask.sum() / (2 * np.pi * (np.argwhere(mask).var(0).sum() + 1 / 6)))
