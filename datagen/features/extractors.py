"""Choosing what turns images into features: a backbone, an object finder, or both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datagen.features.backbones.spec import FEATURES, Backbone, Extract
from datagen.features.cache import FeatureSet, ShardArrays, write_shard
from datagen.features.objects.spec import PinnedObjects
from datagen.protocol.symbols import SymbolicScene
from datagen.storage.data_set import Shard, StoredData


def open_extractor(
    backbones: Sequence[Backbone], revision: str, objects: PinnedObjects | None, **options: Any
) -> Extract:
    """What gives the features of those backbones, or of the objects. `options` are an `Extractor`'s."""
    if not objects and backbones[0].name == FEATURES:
        return lambda vectors: [{"pooled": np.asarray(vectors, np.float32)}]
    if objects and objects.symbols:
        from datagen.features.objects.symbols import SymbolExtractor

        return SymbolExtractor(objects)
    from datagen.features.objects.extractor import ObjectExtractor  # It imports SciPy.

    if objects and not objects.crops:
        return ObjectExtractor(objects, None, **options)
    from datagen.features.backbones.extractor import Extractor  # It imports torch.

    extractor = Extractor(backbones, revision, **options)
    return ObjectExtractor(objects, extractor, **options) if objects else extractor


def embed_shard(
    sets: Sequence[FeatureSet], shard: Shard, extract: Any, pixels: np.ndarray | None = None
) -> None:
    """Store one shard's features, with what `open_extractor` gave for these `sets`."""
    if sets[0].backbone.name == FEATURES:
        return _copy_shard(sets, shard)
    if not sets[0].objects:
        return write_shard(sets, shard, extract, pixels)
    if sets[0].objects.symbols:
        return _write_symbols(sets[0], shard, extract)
    from datagen.features.object_cache import write_object_shard

    return write_object_shard(sets[0], shard, extract)


def as_vector(sample: bytes) -> np.ndarray:
    """A stored sample of a data set of features."""
    return np.frombuffer(sample, "<f4").astype(np.float32)


def _copy_shard(sets: Sequence[FeatureSet], shard: Shard) -> None:
    vectors = np.stack(
        [as_vector(encoded) for encoded in StoredData(sets[0].data).read(shard, ["image"])["image"]]
    )
    for features in sets:
        (arrays := ShardArrays(features, shard)).put(0, slice(None), {"pooled": vectors})
        arrays.write({})


def _write_symbols(features: FeatureSet, shard: Shard, extract: Extract) -> None:
    table = StoredData(features.data).read(shard, ["scene", "image"])
    scenes = list(map(SymbolicScene.stored, table["scene"], table["image"]))
    (arrays := ShardArrays(features, shard)).put(0, slice(None), extract(scenes)[0])
    arrays.write({})
