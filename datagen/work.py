"""The work of the data and feature stages, which Ray's workers or this process carry out."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.features.cache import FeatureSet, open_extractor, write_shard
from datagen.files.images import Preprocessing
from datagen.storage.data_set import Shard

Work = Callable[..., object]
"""It is called with the number of an item."""


@dataclass(frozen=True)
class Pool:
    """The actors that hold a model: at most `size`, each with one CPU thread and `gpus`."""

    size: int
    gpus: float = 0
    decoders: int = 0
    """For images: so many CPU tasks decode them ahead of the actors, with `preprocessing`."""
    preprocessing: Preprocessing | None = None


class EmbedImages:
    """An actor's work. It holds one backbone, and embeds a shard for every feature set that lacks it."""

    def __init__(self, work: Sequence[tuple[Shard, Sequence[FeatureSet]]], device: str) -> None:
        self.work, self.device = work, device
        self.sets: Sequence[FeatureSet] = ()
        self.extractor: Any = None

    def __call__(self, item: int, pixels: np.ndarray | None = None) -> None:
        shard, sets = self.work[item]
        if sets != self.sets:
            first, backbones = sets[0], [one.backbone for one in sets]
            options = {"precision": first.precision, "device": self.device}
            self.extractor = open_extractor(backbones, first.revision, first.objects, **options)
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(1)
            self.sets = sets
        write_shard(sets, shard, self.extractor, pixels)


def in_order(lacking: Mapping[Shard, Sequence[FeatureSet]]) -> list[tuple[Shard, Sequence[FeatureSet]]]:
    """Shards that the same sets lack stay together, with the small ones last so that actors end together."""
    return sorted(lacking.items(), key=lambda item: ([features.key for features in item[1]], -item[0].rows))
