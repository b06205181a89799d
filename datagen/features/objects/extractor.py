"""Images to the features of their objects."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.spec import Extract, Shapes
from datagen.features.objects import rows
from datagen.features.objects.spec import Objects
from datagen.files.images import ORIGIN

_ORIGIN_SHOWN = 300
_LISTED = 8
"""How many objects `pooled` lists one by one."""


def object_shapes(spec: Objects, crop_width: int) -> Shapes:
    width = rows.CROP.start + crop_width
    described = width - rows.CENTRE.start - (rows.SYMMETRIES.stop - rows.SYMMETRIES.start)
    return {
        "objects": ((spec.most, width), "float16"),
        "pooled": ((1 + (3 + _LISTED) * described,), "float32"),
    }


class ObjectExtractor:
    """`crops` gives a backbone's features, where the spec asks for them."""

    def __init__(self, spec: Objects, crops: Extract | None, crop_width: int) -> None:
        self._spec, self._find, self._crops = spec, spec.finder_class()(), crops
        self._shapes = object_shapes(spec, crop_width)

    def __call__(self, images: Sequence[Image.Image]) -> list[dict[str, np.ndarray]]:
        """`objects` as `rows` describes it, and `pooled`: the same as one vector, for other methods."""
        features = {
            kind: np.zeros((len(images), *shape), dtype) for kind, (shape, dtype) in self._shapes.items()
        }
        for at, image in enumerate(images):
            try:
                table = self._table(image)
            except UserError as error:
                raise UserError(f"{_shortened(image.info.get(ORIGIN, 'The image'))}: {error}") from None
            features["objects"][at, : len(table)] = table
            if len(table):
                own = np.delete(table, rows.SYMMETRIES, axis=1)[:, rows.CENTRE.start :]
                own[:, : rows.BOX.stop - rows.CENTRE.start] /= rows.UNITS
                vector = np.concatenate(
                    [[len(own)], own.min(0), own.mean(0), own.max(0), own[:_LISTED].ravel()]
                )
                features["pooled"][at, : len(vector)] = vector
        return [features]

    def _table(self, image: Image.Image) -> np.ndarray:
        found = np.asarray(self._find(image))
        if found.shape != image.size[::-1] or found.dtype.kind not in "iu" or found.min() < 0:
            raise UserError(
                f"The finder {self._spec.finder} must give whole numbers from 0 in the shape [height, width]."
            )
        if (count := np.count_nonzero(np.bincount(found[found > 0]))) > self._spec.most:
            raise UserError(
                f"it has {count} objects, and `objects.most` is {self._spec.most}. Raise that, or if this is a "
                "photograph, leave out the arms with `objects`."
            )
        table, numbers = rows.describe_objects(image, found)
        if self._crops is None:
            return table
        embedded = self._crops([_alone(image, found, number) for number in numbers])[0]["pooled"]
        return np.concatenate(
            [table, embedded / np.linalg.norm(embedded, axis=1, keepdims=True).clip(min=1e-12)], 1
        )


def _shortened(origin: str) -> str:
    """A drawn scene's origin is its whole description. A file's name is at the end of its path."""
    half = _ORIGIN_SHOWN // 2
    return origin if len(origin) <= _ORIGIN_SHOWN else f"{origin[:half]}…{origin[-half:]}"


def _alone(image: Image.Image, found: np.ndarray, number: int) -> Image.Image:
    """One object on grey, in a square with a margin."""
    mask = Image.fromarray(found == number)
    left, top, right, bottom = box = mask.getbbox() or (0, 0, 1, 1)
    side = max(right - left, bottom - top) * 5 // 4 + 2
    square = Image.new("RGB", (side, side), (127, 127, 127))
    square.paste(image.crop(box), ((side - right + left) // 2, (side - bottom + top) // 2), mask.crop(box))
    return square
