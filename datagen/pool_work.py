"""The work of the data and feature stages, which Ray's workers or this process carry out."""

import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from datagen.features.backbones.spec import Extract
from datagen.features.cache import FeatureSet, resized_pixels
from datagen.features.extractors import embed_shard, open_extractor
from datagen.files.images import Preprocessing
from datagen.storage.data_set import Shard

Work = Callable[..., object]
"""It is called with the number of an item."""

_MOST_PIXEL_BYTES = 2**28
"""Of one shard in all its variants. Beyond this, an actor decodes its own images, a few at a time."""
_OPENING = threading.Lock()
"""Libraries change global settings while they load a model."""
_held = threading.local()
"""This thread's extractor. Ray makes a new copy of the work for each task, so the work cannot keep it."""


@dataclass(frozen=True)
class Decoders:
    """A step that turns an item into pixels ahead of the workers, which get them as a second argument."""

    size: int | None
    """How many CPU tasks do so beside workers on GPUs. None where the workers' own CPUs do."""
    decode: Callable[[int], np.ndarray]


@dataclass(frozen=True)
class Pool:
    """The workers of one step: at most `size`, each with one CPU thread and `gpus`."""

    size: int
    gpus: float = 0
    actors: bool = False
    """Whether each keeps its own copy of the work from one item to the next. On a GPU they always do."""
    threads: bool = False
    """Whether threads of one process may stand in for them."""
    local_files: bool = False
    """Whether the work reads files that only the driver's node may have."""
    decoders: Decoders | None = None
    rows: list[int] | None = None
    """How many samples each item has, which Ray Data counts."""


class EmbedImages:
    """Embeds a shard for every feature set that lacks it. Each worker loads the backbone once."""

    def __init__(self, work: Sequence[tuple[Shard, Sequence[FeatureSet]]], device: str) -> None:
        self.work, self.device = work, device

    def __call__(self, item: int, pixels: np.ndarray | None = None) -> None:
        shard, sets = self.work[item]
        embed_shard(sets, shard, self._extractor(sets), pixels)

    def decoders(self, size: int | None, preprocessing: Preprocessing) -> Decoders | None:
        """None if there is no CPU for them, or a shard's pixels are too large to hand over."""

        def decode(item: int) -> np.ndarray:
            shard, (features, *_) = self.work[item]
            return resized_pixels(features, shard, preprocessing)

        largest = max(shard.rows * sets[0].variants(shard) for shard, sets in self.work)
        is_small = 3 * largest * preprocessing.size**2 <= _MOST_PIXEL_BYTES
        return Decoders(size, decode) if (size is None or size > 0) and is_small else None

    def _extractor(self, sets: Sequence[FeatureSet]) -> Extract:
        if getattr(_held, "purpose", None) != (purpose := (sets, self.device)):
            _held.purpose = _held.extractor = None
            first, backbones = sets[0], [one.backbone for one in sets]
            options = {"precision": first.precision, "device": self.device}
            with _OPENING:
                _held.extractor = open_extractor(backbones, first.revision, first.objects, **options)
            _held.purpose = purpose
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(1)
        return _held.extractor


def in_order(lacking: Mapping[Shard, Sequence[FeatureSet]]) -> list[tuple[Shard, Sequence[FeatureSet]]]:
    """Shards that the same sets lack stay together, with the small ones last so that actors end together."""
    return sorted(lacking.items(), key=lambda item: ([features.key for features in item[1]], -item[0].rows))
