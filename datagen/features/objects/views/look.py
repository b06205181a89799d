"""What pretrained models make of an object's crop: its look, and its likeness to some words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from datagen.features.backbones.spec import Backbone
from datagen.features.objects.found import is_hidden
from datagen.features.objects.spec import PinnedModel, PinnedObjects
from datagen.features.text_encoders import embed_texts
from datagen.protocol.found import Found

_MARGIN = 1.15
_CENTRAL = 0.45
"""Of a crop's side. The patches beyond it show more of the neighbours than of the object."""
_BATCH = 16


def crop(image: Image.Image, box: Sequence[int], side: int) -> Image.Image:
    """A square around the box. Beyond the image it has the colour of the image's corner."""
    left, top, right, bottom = box
    reach = math.ceil(_MARGIN * max(right - left, bottom - top) / 2)
    square = Image.new("RGB", (2 * reach, 2 * reach), image.getpixel((0, 0)))
    square.paste(image, (reach - (left + right) // 2, reach - (top + bottom) // 2))
    return square.resize((side, side), Image.Resampling.BICUBIC)


def look_backbone(spec: PinnedObjects) -> Backbone:
    return Backbone(name=spec.models["look"].name, size=spec.look_size, tokens="all")


def words_backbone(model: PinnedModel) -> Backbone:
    return Backbone(name=model.name, aligned=True)


class Look:
    """A backbone's central patches of the crop, at unit length. The crop is grey, so that colour does not count."""

    def __init__(self, spec: PinnedObjects, **options: Any) -> None:
        from datagen.features.backbones.extractor import Extractor  # It imports torch.

        self._extract = Extractor(
            [look_backbone(spec)], spec.models["look"].revision, batch=_BATCH, **options
        )
        self._side, self.width = spec.look_size, self._extract([])[0]["tokens"].shape[2]

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        crops = [crop(image, box, self._side).convert("L") for box in found.boxes.tolist()]
        patches = self._extract(crops)[0]["tokens"][:, 1:].astype(np.float32)
        side = math.isqrt(patches.shape[1])
        chosen = (_central_patches(found, box, side) for box in found.boxes.tolist())
        return unit_length(
            np.array([crop_patches[at].mean(0) for crop_patches, at in zip(patches, chosen, strict=True)])
        )


def _central_patches(found: Found, box: Sequence[int], side: int) -> np.ndarray:
    """The numbers of those nearest to the crop's centre, of the ones that lie in the box and are not hidden."""
    (left, top, right, bottom), steps = box, (np.arange(side) + 0.5) / side - 0.5
    across, down = np.meshgrid(*[steps * _MARGIN * max(right - left, bottom - top)] * 2)
    is_free = np.hypot(across / (right - left), down / (bottom - top)) <= 0.5
    is_free &= ~is_hidden(found, box, across + (left + right) / 2, down + (top + bottom) / 2)
    nearest = np.argsort(np.hypot(across, down), axis=None, kind="stable")
    free, count = nearest[is_free.ravel()[nearest]], max(1, round(_CENTRAL * side)) ** 2
    return (free if 3 * len(free) >= count else nearest)[:count]


class WordScores:
    """The cosine between a crop and each word's sentence, in an image-text model."""

    def __init__(self, spec: PinnedObjects, **options: Any) -> None:
        from datagen.features.backbones.extractor import Extractor

        model = spec.models["words"]
        sentences = [
            spec.words_prompt.replace("{name}", word)
            for view_words in spec.words.values()
            for word in view_words
        ]
        vectors = unit_length(embed_texts(model.name, model.revision, sentences, aligned=True))
        ends = np.cumsum([len(view_words) for view_words in spec.words.values()])
        self._texts = dict(zip(spec.words, np.split(vectors, ends[:-1]), strict=True))
        self._extract = Extractor([words_backbone(model)], model.revision, **options)

    def __call__(self, objects: Sequence[tuple[Image.Image, Sequence[int]]]) -> dict[str, np.ndarray]:
        """By view, [objects, words]. Each object is an image and a box."""
        crops = [crop(image, box, self._extract.preprocessing.size) for image, box in objects]
        embedded = unit_length(self._extract(crops)[0]["pooled"])
        return {view: embedded @ texts.T for view, texts in self._texts.items()}


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
