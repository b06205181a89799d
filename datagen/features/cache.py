"""Frozen features in the cache: one array for each shard of the data set and each kind of feature."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL.Image import Image

from datagen.common.keys import content_key, random_stream
from datagen.common.records import Json
from datagen.features.backbones import spec
from datagen.features.backbones.spec import Backbone, Extract
from datagen.features.objects.spec import PinnedObjects
from datagen.features.teacher import first_training_rows
from datagen.files.images import ORIGIN, Preprocessing, augment, decode
from datagen.storage.data_set import Shard, StoredData
from datagen.storage.folder import Folder
from datagen.storage.result import Result

VERSION = 1
_IMAGES_IN_MEMORY = 64


Batch = tuple[int, slice, Sequence[Image] | np.ndarray]
"""A variant, some rows, and their images."""


@dataclass(frozen=True)
class FeatureSet:
    """One data set through one backbone. Each array has the shape [variants, rows, ...].

    Variant 0 is the image itself, and the others are the augmented copies that `backbone.views` asks for.
    """

    cache: Folder
    data: Folder
    backbone: Backbone
    revision: str
    precision: str
    objects: PinnedObjects | None = None
    squashes: bool = False
    """Whether oblong images are squashed. A square one gives the same bytes cropped, so only this is in the key."""
    sample: int | None = None
    """For a teacher: it has only so many training images of each group."""

    @property
    def key(self) -> str:
        backbone = self.backbone.model_dump(
            mode="json", exclude_defaults=True, exclude={*spec.TRAINING_KEYS, "crop"}
        )
        objects = self.objects.key_parts() if self.objects else []
        squashed = ["squashed"] if self.squashes else []
        return content_key(
            VERSION,
            spec.VERSION,
            self.data.name,
            backbone,
            self.revision,
            self.precision,
            *objects,
            *squashed,
            *(["sample", self.sample] if self.sample else []),
        )

    @property
    def folder(self) -> Folder:
        return self.cache / "features" / self.key

    def variants(self, shard: Shard) -> int:
        return 1 + (self.backbone.views if shard.split == "train" else 0)

    def covered(self, shards: Sequence[Shard]) -> list[Shard]:
        """The rows of `shards` that it is to hold."""
        return first_training_rows(shards, self.sample) if self.sample else list(shards)

    def missing(self, shards: Sequence[Shard]) -> list[Shard]:
        folder = self.folder
        return [shard for shard in self.covered(shards) if not shard_result(folder, shard).is_complete()]


def shard_result(features: Folder, shard: Shard) -> Result:
    return Result(features / f"{shard.group:04d}-{shard.name}")


def shown_images(features: FeatureSet, shard: Shard) -> Iterator[tuple[int, slice, list[Image]]]:
    """A shard's images in every variant, a few at a time. No label is read."""
    table = StoredData(features.data).read(shard, ["id", "image", "scene"])
    for start in range(0, shard.rows, _IMAGES_IN_MEMORY):
        rows = slice(start, min(start + _IMAGES_IN_MEMORY, shard.rows))
        images = [decode(*pair) for pair in zip(table["image"][rows], table["scene"][rows], strict=True)]
        for image, origin in zip(images, table["scene"][rows], strict=True):
            image.info[ORIGIN] = origin
        for variant in range(features.variants(shard)):
            pairs = zip(images, table["id"][rows], strict=True)
            yield (
                variant,
                rows,
                [
                    augment(i, random_stream(0, "view", variant, sample)) if variant else i
                    for i, sample in pairs
                ],
            )


def resized_pixels(features: FeatureSet, shard: Shard, preprocessing: Preprocessing) -> np.ndarray:
    """uint8 [variants, rows, 3, size, size]: all the work on a shard that comes before the backbone."""
    pixels = np.empty(
        (features.variants(shard), shard.rows, 3, preprocessing.size, preprocessing.size), np.uint8
    )
    for variant, rows, images in shown_images(features, shard):
        pixels[variant, rows] = [preprocessing.resize(image) for image in images]
    return pixels


def write_shard(
    sets: Sequence[FeatureSet], shard: Shard, extract: Extract, pixels: np.ndarray | None = None
) -> None:
    """Embed one shard for all `sets`, which share a model and its variants. `pixels` are its `resized_pixels`."""
    batches: Iterable[Batch] = shown_images(sets[0], shard)
    if pixels is not None:
        batches = ((variant, slice(None), images) for variant, images in enumerate(pixels))
    stores = [ShardArrays(features, shard) for features in sets]
    for variant, rows, images in batches:
        for store, arrays in zip(stores, extract(images), strict=True):
            store.put(variant, rows, arrays)
    for store in stores:
        store.write({})


class ShardArrays:
    """One shard's features, as they are gathered."""

    def __init__(self, features: FeatureSet, shard: Shard) -> None:
        self._result, self._size = (
            shard_result(features.folder, shard),
            (features.variants(shard), shard.rows),
        )
        self._arrays: dict[str, np.ndarray] = {}

    def put(self, variant: int, rows: slice, arrays: Mapping[str, np.ndarray]) -> None:
        for kind, values in arrays.items():
            if kind not in self._arrays:
                self._arrays[kind] = np.empty((*self._size, *values.shape[1:]), values.dtype)
            self._arrays[kind][variant, rows] = values

    def write(self, meta: Json) -> None:
        self._result.write(npy_files(self._arrays), meta)


def npy_files(arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    """Each array as the bytes of `<name>.npy`."""
    files = {}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        files[f"{name}.npy"] = buffer.getvalue()
    return files
