"""The feature `objects`: a row for each object of an image, from left to right, and zeros below.

Columns 0 to 2 are 1 for an object, 1 if it touches no other, and the number of its object group. Columns 3 to 8
are its centre and box, in thousandths of the image's longer side. The views follow. `colour` (9 to 13) is the hue
as a direction, with saturation and value. `shape` (14 to 22) is the share of the box that it fills, its centre
within the box, the box's aspect, and its 2-fold to 6-fold symmetry. `size` (23) is the logarithm of the box's
longer side plus 10 pixels. Then come its 8 by 8 mask, and with `objects.crops` the backbone's features.

Each of `objects.views` also comes as an array of its own, with the same rows, such as `objects.view.colour`. A view
of `objects.words` is `objects.words.NAME`: each word's score for a sample of objects, infinity for a user's label,
and NaN elsewhere. Views that only serve to tell words apart are `objects.cue.NAME`.

`objects.measure.NAME` is a number for each object, and `objects.property.NAME` a yes or no. `objects.relation.NAME`
has a bit for each other object, eight to a byte. Silhouettes and tables of symbols give those. The words of such a
table are `objects.given.NAME`, with 1 in the column of each object's.

`objects.frame` is the image's own width and height, in the same thousandths.

An arm on objects also has `pooled`: their count, each column's minimum, mean and maximum, and the first eight.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage

from datagen.features.backbones.spec import Shapes
from datagen.features.objects.finders.boxes import covered_shares
from datagen.features.objects.found import centres, silhouettes
from datagen.features.objects.spec import MEASURE, PROPERTY, RELATION, UNITS
from datagen.features.objects.views.geometry import Silhouette
from datagen.features.objects.views.ink import Colour
from datagen.protocol.found import Found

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
_MOST_COVERED = 0.15


def describe_objects(
    image: Image.Image, found: Found, measured: Mapping[str, np.ndarray], edition: int
) -> np.ndarray:
    """[objects, CROP.start] `measured` are the views that have been computed already."""
    table, scale = np.zeros((len(found), CROP.start)), UNITS / max(image.size)
    table[:, PRESENT], table[:, WHOLE] = 1, ~_touching(found)
    table[:, CENTRE], table[:, BOX] = np.rint(centres(found) * scale), np.rint(found.boxes * scale)
    table[:, GROUP] = groups_of(table[:, CENTRE])
    table[:, GEOMETRIC["colour"]] = (
        measured["colour"] if "colour" in measured else Colour(edition)(image, found)
    )
    table[:, GEOMETRIC["shape"]] = measured["shape"] if "shape" in measured else Silhouette()(image, found)
    for row, mask in zip(table, silhouettes(found), strict=True):
        row[GEOMETRIC["size"]] = np.log(max(mask.shape) + 10)  # A pixel more or less counts little.
        cells = Image.fromarray(mask.astype(np.float32)).resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX)
        row[MASK] = np.asarray(cells).ravel()
    return table


def _touching(found: Found) -> np.ndarray:
    """[objects] Whether another lies in its box, or next to it. Of bare boxes, whether one in front covers much."""
    if found.masks is None:
        in_front = found.boxes[:, 3] > found.boxes[:, None, 3]
        return np.any(in_front & (covered_shares(found.boxes) > _MOST_COVERED), axis=1)
    right, bottom = found.boxes[:, 2:].max(0)
    layers = np.zeros((bottom, right), np.int16)
    for window, mask in zip(found.windows, found.masks, strict=True):
        layers[window] += mask
    around = (
        layers[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1]
        for left, top, right, bottom in found.boxes
    )
    return np.array(
        [surroundings.sum() > mask.sum() for surroundings, mask in zip(around, found.masks, strict=True)]
    )


def fact_shapes(
    most: int, measures: Iterable[str], properties: Iterable[str], relations: Iterable[str]
) -> Shapes:
    return {
        **{MEASURE + name: ((most, 1), "float32") for name in measures},
        **{PROPERTY + name: ((most, 1), "uint8") for name in properties},
        **{RELATION + name: ((most, -(-most // 8)), "uint8") for name in relations},
    }


def packed(holds: np.ndarray, most: int) -> np.ndarray:
    """A relation [n, n] as the rows of `objects.relation.NAME`, for images of at most so many objects."""
    return np.packbits(np.pad(holds, ((0, 0), (0, most - len(holds)))), axis=1)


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
