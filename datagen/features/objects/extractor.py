"""Images to the features of their objects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.spec import Extract, Shapes
from datagen.features.objects import rows
from datagen.features.objects.finders.loader import Finder
from datagen.features.objects.found import silhouettes
from datagen.features.objects.outlines import outline_arrays
from datagen.features.objects.spec import (
    FRAME,
    INSIDE,
    LIKENESSES,
    OUTLINE_MEASURES,
    TOUCHING,
    UNITS,
    WORDS,
    PinnedObjects,
)
from datagen.features.objects.views.loader import View
from datagen.features.objects.views.look import WordScores, unit_length
from datagen.files.images import ORIGIN
from datagen.protocol.found import Found

_ORIGIN_SHOWN = 300
_LISTED = 8
"""How many objects `pooled` lists one by one."""

Arrays = dict[str, np.ndarray]


def object_shapes(spec: PinnedObjects, crop_width: int, widths: Mapping[str, int]) -> Shapes:
    """`widths` are those of the measured views, by the names of their arrays."""
    width = rows.CROP.start + crop_width
    described = width - rows.CENTRE.start - (rows.SYMMETRIES.stop - rows.SYMMETRIES.start)
    each = {"objects": width, **widths, **{WORDS + view: len(words) for view, words in spec.named.items()}}
    return {
        **{kind: ((spec.most, columns), "float16") for kind, columns in each.items()},
        **({FRAME: ((2,), "float16")} if spec.edition > 1 else {}),
        **(
            rows.fact_shapes(spec.most, OUTLINE_MEASURES, (), (TOUCHING, INSIDE, *LIKENESSES))
            if spec.has_outlines
            else {}
        ),
        "pooled": ((1 + (3 + _LISTED) * described,), "float32"),
    }


class ObjectExtractor:
    """`crops` gives a backbone's features, where the spec asks for them. `options` are an `Extractor`'s."""

    def __init__(self, spec: PinnedObjects, crops: Extract | None, **options: Any) -> None:
        self.spec, self._crops = spec, crops
        self._finder = Finder(spec, options.get("device", "cpu"), options.get("precision", "float32"))
        self._views = {kind: View(name, spec, **options) for kind, name in spec.measured.items()}
        self._words = WordScores(spec, **options) if "words" in spec.models else None
        crop_width = crops([])[0]["pooled"].shape[1] if crops else 0
        self._shapes = object_shapes(
            spec, crop_width, {kind: view.width for kind, view in self._views.items()}
        )
        if spec.on_solid_squares:
            self._shapes = {kind: shape for kind, shape in self._shapes.items() if kind != FRAME}

    def __call__(self, images: Sequence[Image.Image]) -> list[Arrays]:
        """An image that is refused raises `UserError`, which names it."""
        found = self.within_limit(self.find(images))
        for image, objects in zip(images, found, strict=True):
            if isinstance(objects, str):
                raise UserError(f"{name_of(image)}: {objects}")
        return [self.describe(images, found)]

    def find(self, images: Sequence[Image.Image]) -> list[Found | str]:
        """Each image's objects, or the reason why it is refused."""
        return self._finder(images)

    def within_limit(self, found: Sequence[Found | str]) -> list[Found | str]:
        most = self.spec.most
        problem = (
            f"objects, and `objects.most` is {most}. Raise that, or see them with `orchestrator objects`."
        )
        return [
            f"it has {len(objects)} {problem}"
            if isinstance(objects, Found) and len(objects) > most
            else objects
            for objects in found
        ]

    def describe(self, images: Sequence[Image.Image], found: Sequence[Found | str]) -> Arrays:
        """The arrays that `rows` describes. No word is scored. The rows of a refused image only fill its place."""
        arrays = {
            kind: np.full((len(images), *shape), np.nan if kind.startswith(WORDS) else 0, dtype)
            for kind, (shape, dtype) in self._shapes.items()
        }
        for at, (image, objects) in enumerate(zip(images, found, strict=True)):
            if FRAME in arrays:
                arrays[FRAME][at] = np.rint(np.multiply(image.size, UNITS / max(image.size)))
            if isinstance(objects, Found) and len(objects):
                for kind, values in self._described(image, objects).items():
                    arrays[kind][at, : len(values)] = values
        return arrays

    def score_words(
        self, images: Sequence[Image.Image], found: Sequence[Found | str], arrays: Arrays, count: int
    ) -> None:
        """Write the scores of `count` of the objects into `arrays`."""
        objects = [
            (at, slot, box)
            for at, objects in enumerate(found)
            if isinstance(objects, Found)
            for slot, box in enumerate(objects.boxes.tolist())
        ]
        chosen = [objects[at] for at in np.random.default_rng(0).permutation(len(objects))[:count]]
        if not (self._words and chosen):
            return
        where = [at for at, _, _ in chosen], [slot for _, slot, _ in chosen]
        for view, scores in self._words([(images[at], box) for at, _, box in chosen]).items():
            arrays[WORDS + view][*where, : scores.shape[1]] = scores

    def _described(self, image: Image.Image, found: Found) -> Arrays:
        measured = {name: self._views[kind](image, found) for kind, name in self.spec.measured.items()}
        table = rows.describe_objects(image, found, measured, self.spec.stored_edition)
        if self._crops:
            alone = [
                _alone(image, box, mask)
                for box, mask in zip(found.boxes.tolist(), silhouettes(found), strict=True)
            ]
            table = np.concatenate([table, unit_length(self._crops(alone)[0]["pooled"])], 1)
        views = {kind: measured[name] for kind, name in self.spec.measured.items()}
        outlines = outline_arrays(found, max(image.size), self.spec.most) if self.spec.has_outlines else {}
        return {"objects": table, "pooled": _pooled(table), **views, **outlines}


def name_of(image: Image.Image) -> str:
    """A drawn scene's origin is its whole description. A file's name is at the end of its path."""
    origin, half = image.info.get(ORIGIN) or "The image", _ORIGIN_SHOWN // 2
    return origin if len(origin) <= _ORIGIN_SHOWN else f"{origin[:half]}…{origin[-half:]}"


def _pooled(table: np.ndarray) -> np.ndarray:
    """The rows as one vector, for methods that know nothing of objects."""
    described = np.delete(table, rows.SYMMETRIES, axis=1)[:, rows.CENTRE.start :]
    described[:, : rows.BOX.stop - rows.CENTRE.start] /= rows.UNITS
    return np.concatenate(
        [[len(described)], described.min(0), described.mean(0), described.max(0), described[:_LISTED].ravel()]
    )


def _alone(image: Image.Image, box: Sequence[int], mask: np.ndarray) -> Image.Image:
    """One object on grey, in a square with a margin."""
    left, top, right, bottom = box
    side = max(right - left, bottom - top) * 5 // 4 + 2
    square = Image.new("RGB", (side, side), (127, 127, 127))
    corner = (side - right + left) // 2, (side - bottom + top) // 2
    square.paste(image.crop((left, top, right, bottom)), corner, Image.fromarray(mask))
    return square
