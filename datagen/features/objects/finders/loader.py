"""Making the finder that a spec names, and checking what it gives."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.hub import ModelRef, fetch
from datagen.features.objects.found import centres, from_map, in_order
from datagen.features.objects.spec import UNITS, Objects, PinnedObjects
from datagen.protocol.found import Found

_GPU_BATCH = 16


def check_keywords(spec: Objects) -> None:
    signature = inspect.signature(spec.finder_class())
    for key in ("model", "prompts"):
        if getattr(spec, key) and key not in signature.parameters:
            raise UserError(
                f"The finder {spec.finder} reads no `objects.{key}`. Remove it, or use the finder `detector`."
            )
    offered = {"model": spec.finder_model(), "prompts": spec.prompts, "device": "cpu", "precision": "float32"}
    try:
        signature.bind(**{**keywords_for(spec.finder_class(), offered), **spec.options})
    except TypeError as error:
        known = ", ".join(key for key in signature.parameters if key not in offered) or "none"
        raise UserError(
            f"`objects.options` does not fit {spec.finder}: {error}. Its options are: {known}."
        ) from None


def keywords_for(plugin: type, offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those that its constructor names, and that have a value."""
    named = inspect.signature(plugin).parameters
    return {key: value for key, value in offered.items() if key in named and value is not None}


class Finder:
    """A built-in finder or a user's. Its objects come from left to right, with whole pixels inside the image."""

    def __init__(self, spec: PinnedObjects, device: str, precision: str) -> None:
        model, cls = spec.models.get("finder"), spec.finder_class()
        folder = model and str(fetch(ModelRef(model.name, model.revision, False, None)))
        offered = {"model": folder, "prompts": spec.prompts, "device": device, "precision": precision}
        self._spec, self._own = spec, cls(**{**keywords_for(cls, offered), **spec.finder_options})
        self._batch = spec.batch or (1 if device == "cpu" else _GPU_BATCH)

    def __call__(self, images: Sequence[Image.Image]) -> list[Found | str]:
        """For an image that the finder refuses, it gives the reason."""
        batches = (images[start : start + self._batch] for start in range(0, len(images), self._batch))
        return [each for batch in batches for each in self._find(batch)]

    def _find(self, images: Sequence[Image.Image]) -> list[Found | str]:
        find: Callable[..., Any] | None = getattr(self._own, "find", None)
        try:
            answers = list(find(images) if find else map(self._own, images))
        except UserError as error:
            return [str(error)] if len(images) == 1 else [self._find([image])[0] for image in images]
        if len(answers) != len(images):
            raise self._mistake("give one answer for each image")
        return [self._checked(answer, image) for answer, image in zip(answers, images, strict=True)]

    def _checked(self, answer: Any, image: Image.Image) -> Found:
        found = self._in_pixels(answer, image) if isinstance(answer, Found) else self._of_a_map(answer, image)
        places = np.rint(centres(found) * (UNITS / max(image.size))).tolist()
        return in_order(found, sorted(range(len(found)), key=places.__getitem__))

    def _of_a_map(self, answer: Any, image: Image.Image) -> Found:
        numbers = np.asarray(answer)
        if numbers.shape != image.size[::-1] or numbers.dtype.kind not in "iu" or numbers.min() < 0:
            raise self._mistake("give whole numbers from 0 in the shape [height, width], or a datagen.Found")
        return from_map(numbers)

    def _in_pixels(self, found: Found, image: Image.Image) -> Found:
        boxes = np.asarray(found.boxes, float)
        if boxes.size and (boxes.shape[1:] != (4,) or not (boxes[:, :2] <= boxes[:, 2:]).all()):
            raise self._mistake("give boxes [objects, 4] as left, top, right and bottom")
        boxes = np.rint(boxes.reshape(-1, 4))
        starts = boxes[:, :2].clip(0, np.subtract(image.size, 1))
        found = replace(
            found, boxes=np.concatenate([starts, boxes[:, 2:].clip(starts + 1, image.size)], 1).astype(int)
        )
        if found.masks is None:
            return found
        pairs = zip(map(np.asarray, found.masks), found.windows, strict=False)
        masks = [(mask[window] if mask.shape == image.size[::-1] else mask) > 0 for mask, window in pairs]
        sides = [(bottom - top, right - left) for left, top, right, bottom in found.boxes.tolist()]
        if (
            len(found.masks) != len(found)
            or [mask.shape for mask in masks] != sides
            or not all(map(np.any, masks))
        ):
            raise self._mistake(
                "give each box a mask that is not empty, in the shape of the image or of the box"
            )
        return replace(found, masks=masks)

    def _mistake(self, duty: str) -> UserError:
        return UserError(f"The finder {self._spec.finder} must {duty}.")
