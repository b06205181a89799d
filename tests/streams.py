"""Small synthetic streams on disk, written through the real store, and jobs that run on them.

Each class, and each label of a binary task, is a random pattern of pixels. A sample is that pattern plus
noise, and its features are its pixels, so a linear model can learn every task.
"""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.keys import content_key
from datagen.features.backbones.spec import Backbone, Shapes
from datagen.features.cache import FeatureSet, write_shard
from datagen.protocol.source import SPLITS, Description, Group, Kind, Sample
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from trainables.jobs.job import Job
from trainables.registry import locate_method
from trainables.training.stream_plan import GroupPlan, StreamPlan

SIDE = 4
SHAPES: Shapes = {
    "pooled": ((3 * SIDE * SIDE,), "float32"),
    "tokens": ((SIDE, 3 * SIDE), "float16"),
    "pixels": ((3, SIDE, SIDE), "uint8"),
}
TRUE_CONCEPTS = ("odd label", "odd group")
SMALL_CEM = {
    "concepts": 6,
    "embedding": 4,
    "epochs": 3,
    "batch_size": 8,
    "lr": 0.01,
    "buffer": {"size": 12, "batch": 8},
}


def png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


@dataclass(frozen=True)
class PatternSource:
    """Binary labels alternate, from 0. The last `unsupervised` training samples of a group are so marked."""

    kind: Kind = "binary"
    groups: int = 3
    sizes: tuple[int, int, int] = (16, 8, 8)
    noise: float = 25.0
    unsupervised: int = 0
    mislabel_unsupervised: bool = False
    seed: int = 0

    def describe(self) -> Description:
        names = [f"{'task' if self.kind == 'binary' else 'class'}-{index}" for index in range(self.groups)]
        images = self.groups * sum(self.sizes)
        return Description(self.kind, content_key(asdict(self)), names, images, list(TRUE_CONCEPTS))

    def read_group(self, index: int) -> Group:
        rng = np.random.default_rng([self.seed, index])
        patterns = rng.uniform(48, 208, (2, SIDE, SIDE, 3))
        samples = []
        for split, size in zip(SPLITS, self.sizes, strict=True):
            for row in range(size):
                label = row % 2 if self.kind == "binary" else index
                image = png(rng.normal(patterns[label % 2], self.noise).clip(0, 255))
                concepts = (label % 2, index % 2)
                supervised = split != "train" or row < size - self.unsupervised
                if self.mislabel_unsupervised and not supervised:
                    label ^= 1
                samples.append(Sample(split, image, label, supervised, f"{index}/{split}/{row}", concepts))
        return Group(samples)


def extract(images: Sequence[Image.Image]) -> list[dict[str, np.ndarray]]:
    """Stands in for a backbone: every kind of feature is the image's own pixels."""
    pixels = np.stack([np.asarray(image.resize((SIDE, SIDE))) for image in images])
    values = pixels.astype(np.float32) / 64 - 2
    return [
        {
            "pooled": values.reshape(len(images), -1),
            "tokens": values.reshape(len(images), SIDE, -1).astype(np.float16),
            "pixels": pixels.transpose(0, 3, 1, 2),
        }
    ]


def build_stream(
    folder: Path,
    kind: Kind = "binary",
    *,
    tasks: int = 3,
    classes_per_task: int = 2,
    joint: bool = False,
    views: int = 0,
    **options: Any,
) -> StreamPlan:
    """Write data and features under `folder`. `options` are the other fields of `PatternSource`.

    Class i has the concepts `concept-i` and `even` or `odd`.
    """
    width = 1 if kind == "binary" else classes_per_task
    source = PatternSource(kind, tasks * width, **options)
    cache, description = Folder(folder), source.describe()
    data = StoredData.in_cache(cache, description)
    features = FeatureSet(cache, data.folder, Backbone(name="patterns", views=views), "1", "float32")
    groups = []
    for index, name in enumerate(description.groups):
        data.write_group(source, index)
        shards = tuple(data.shards(index))
        for shard in shards:
            write_shard([features], shard, extract)
        concepts = () if kind == "binary" else (f"concept-{index}", "odd" if index % 2 else "even")
        groups.append(GroupPlan(name, shards, concepts))
    by_task = tuple(tuple(groups[start : start + width]) for start in range(0, len(groups), width))
    return StreamPlan(kind, data.folder, features.folder, dict(SHAPES), by_task, joint, TRUE_CONCEPTS)


def build_job(
    stream: StreamPlan,
    folder: Path,
    method: str = "cem",
    config: dict[str, Any] | None = None,
    *,
    seed: int = 0,
    **more: Any,
) -> Job:
    """A trial, or with `scored_on="test"` a final run. For `cem`, `config` is laid over `SMALL_CEM`."""
    values = {**(SMALL_CEM if method == "cem" else {}), **(config or {})}
    return Job(f"test/{method}", locate_method(method), values, stream, seed, Folder(folder), **more)
