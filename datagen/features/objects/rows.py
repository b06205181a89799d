"""The feature `objects`: a row for each object of an image, from left to right, and zeros below.

Columns 0 to 2 are 1 for an object, 1 if it touches no other, and the number of its object group. Columns 3 to 8
are its centre and box, in thousandths of the image's longer side. The views follow. `colour` (9 to 13) is the hue
as a direction, with saturation and value. `shape` (14 to 22) is the share of the box that it fills, its centre
within the box, the box's aspect, and its 2-fold to 6-fold symmetry. `size` (23) is the logarithm of the box's
longer side plus 10 pixels. Then come its 8 by 8 mask, and with `objects.crops` the backbone's features.

An arm on objects also has `pooled`: their count, each column's minimum, mean and maximum, and the first eight.
"""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage

from datagen.features.objects.spec import UNITS

MASK_SIDE = 8

PRESENT = 0
WHOLE = 1
"""1 for an object that touches no other, so that none covers it."""
GROUP = 2
"""Objects that lie close together, and apart from the others, have the same number."""
CENTRE = slice(3, 5)
BOX = slice(5, 9)
"""Left, top, right, bottom."""
GEOMETRIC = {"colour": slice(9, 14), "shape": slice(14, 23), "size": slice(23, 24)}
SYMMETRIES = slice(18, 23)
"""The part of `shape` that turning an object does not change."""
MASK = slice(24, 24 + MASK_SIDE**2)
"""The share of each cell of the box that the object fills."""
CROP = slice(MASK.stop, None)
"""A backbone's features of the object alone. There are none without a backbone."""

_LEAST_GAP = 1.25


def describe_objects(image: Image.Image, found: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Rows [objects, CROP.start] from a finder's map, from left to right, and each one's number in the map."""
    pixels, scale, rows = np.asarray(image), UNITS / max(image.size), {}
    for number, box in enumerate(ndimage.find_objects(found), 1):
        if box is None:
            continue
        mask, (top, left), row = found[box] == number, (part.start for part in box), np.zeros(CROP.start)
        (height, width), (down, across) = mask.shape, (part.mean() + 0.5 for part in np.nonzero(mask))
        around = found[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]
        own = pixels[box][mask]
        row[PRESENT], row[WHOLE] = 1, np.all((around == 0) | (around == number))
        row[CENTRE] = np.rint(np.array([left + across, top + down]) * scale)
        row[BOX] = np.rint(np.array([left, top, left + width, top + height]) * scale)
        row[GEOMETRIC["colour"]] = colour_view(own[0] if (own == own[0]).all() else np.median(own, axis=0))
        row[GEOMETRIC["shape"]] = _shape_view(mask, across, down)
        row[GEOMETRIC["size"]] = np.log(max(height, width) + 10)  # A pixel more or less counts little.
        cells = Image.fromarray(mask.astype(np.float32)).resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX)
        row[MASK] = np.asarray(cells).ravel()
        rows[number] = row
    numbers = sorted(rows, key=lambda number: tuple(rows[number][CENTRE]))
    table = np.array([rows[number] for number in numbers]).reshape(-1, CROP.start)
    table[:, GROUP] = groups_of(table[:, CENTRE])
    return table, numbers


def colour_view(colour: Sequence[float] | np.ndarray) -> np.ndarray:
    """The hue as a direction, then saturation and value, which count less. For a grey, value counts in full."""
    hue, saturation, value = colorsys.rgb_to_hsv(*(part / 255 for part in colour))
    vivid = np.clip(saturation * value / 0.06, 0, 1)
    angle = 2 * np.pi * hue
    return np.array(
        [
            vivid * np.cos(angle),
            vivid * np.sin(angle),
            0.3 * saturation,
            0.3 * value,
            (1 - vivid) * 2 * (value - 0.5),
        ]
    )


def _shape_view(mask: np.ndarray, across: float, down: float) -> np.ndarray:
    """How much of its box the silhouette fills, where its weight lies in the box, and how wide the box is.

    Then its 2-fold to 6-fold symmetry: the size of each angular harmonic of its second moment.
    """
    height, width = mask.shape
    off_centre = 2 * (across / width - 0.5), 2 * (down / height - 0.5)
    ys, xs = np.nonzero(mask)
    offsets = xs + 0.5 - across + 1j * (ys + 0.5 - down)
    weights = np.abs(offsets) ** 2
    harmonics = np.abs(np.exp(1j * np.arange(2, 7)[:, None] * np.angle(offsets)) @ weights) / max(
        weights.sum(), 1
    )
    return np.array([mask.mean(), *off_centre, 0.25 * np.log((width + 4) / (height + 4)), *1.3 * harmonics])


def shape_noise(objects: np.ndarray) -> np.ndarray:
    """[n] How far the pixel grid alone may move the view `shape` of each of these rows."""
    side = np.exp(objects[:, GEOMETRIC["size"].start].astype(float)) - 10
    return 0.32 / (side * np.sqrt(objects[:, GEOMETRIC["shape"].start])).clip(min=1)


def groups_of(centres: np.ndarray) -> np.ndarray:
    """[n] Single linkage, cut at the widest gap between the lengths of links. Without a gap, one group."""
    if len(centres) < 3:
        return np.zeros(len(centres))
    tree = linkage(centres, "single")
    lengths = tree[:, 2] + 10
    gaps = lengths[1:] / lengths[:-1]
    if gaps.max() < _LEAST_GAP:
        return np.zeros(len(centres))
    return fcluster(tree, tree[gaps.argmax(), 2], "distance") - 1
