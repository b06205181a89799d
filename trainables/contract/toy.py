"""A small, easy stream of either kind, with every kind of feature."""

from dataclasses import dataclass

import numpy as np

from datagen.common.keys import random_stream
from datagen.features.backbones.spec import Shapes
from datagen.features.cache import npy_files, shard_result
from datagen.features.objects import rows
from datagen.features.texts import write_texts
from datagen.protocol.source import Description, Group, Kind, Sample, Split
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from trainables.training.stream_plan import GroupPlan, StreamPlan

TASKS = 3
_CLASSES_A_TASK, _WIDTH = 2, 16
_SIZES: dict[Split, int] = {"train": 20, "val": 6, "test": 6}
_SHAPES: Shapes = {
    "pooled": ((_WIDTH,), "float32"),
    "tokens": ((5, _WIDTH), "float16"),
    "pixels": ((3, 16, 16), "uint8"),
    "objects": ((2, rows.CROP.start), "float16"),
    "text": ((_WIDTH,), "float32"),
}


@dataclass(frozen=True)
class _Labels:
    """Annotations without images: the features are made from the labels."""

    kind: Kind

    def describe(self) -> Description:
        raise NotImplementedError

    def read_group(self, index: int) -> Group:
        rows = [(split, row) for split, size in _SIZES.items() for row in range(size)]
        labels = [(split, row % 2 if self.kind == "binary" else index) for split, row in rows]
        return Group(Sample(split, b"-", label, concepts=(label % 2, index % 2)) for split, label in labels)


def _objects(labels: np.ndarray) -> np.ndarray:
    """One object, whose colour is that of its label."""
    objects = np.zeros((len(labels), *_SHAPES["objects"][0]))
    objects[:, 0, [rows.PRESENT, rows.WHOLE]] = 1
    objects[:, 0, rows.GEOMETRIC["colour"].start] = labels
    return objects


def toy_stream(folder: Folder, kind: Kind) -> StreamPlan:
    """Each label has a direction of its own, which its images, its name and its own concept share."""
    data, features, rng = StoredData(folder / "data"), folder / "features", random_stream(0, "toy")
    directions = np.linalg.qr(rng.normal(size=(_WIDTH, _WIDTH)))[0] * 4
    per_task, groups = (1 if kind == "binary" else _CLASSES_A_TASK), []
    for index in range(TASKS * per_task):
        data.write_group(_Labels(kind), index)
        for shard in data.shards(index):
            labels = np.array(data.read(shard, ["label"])["label"])
            centres = directions[2 * index + labels if kind == "binary" else labels]
            pooled = centres + rng.normal(0, 0.2, (shard.rows, _WIDTH))
            tokens = pooled[:, None] + rng.normal(0, 0.2, (shard.rows, *_SHAPES["tokens"][0]))
            pixels = np.broadcast_to((128 + 40 * pooled).clip(0, 255)[:, None, None], (shard.rows, 3, 16, 16))
            arrays = {"pooled": pooled, "tokens": tokens, "pixels": pixels, "objects": _objects(labels)}
            typed = {
                name: values[None].astype(_SHAPES[name][1], order="C") for name, values in arrays.items()
            }
            shard_result(features, shard).write(npy_files(typed), {})
        concepts = (f"mark {index}", f"task {index // per_task}") if kind == "classes" else ()
        groups.append(GroupPlan(f"group {index}", tuple(data.shards(index)), concepts))
    texts: dict[str, list[int]] = {}
    for index, group in enumerate(groups):
        for text in (group.name, *group.concepts):
            texts.setdefault(text, []).append(index)
    embeddings = np.stack([directions[members].mean(0) for members in texts.values()])
    write_texts(folder / "text", list(texts), embeddings)
    tasks = tuple(tuple(groups[task * per_task : (task + 1) * per_task]) for task in range(TASKS))
    true = ("odd", "odd group")
    return StreamPlan(kind, data.folder, features, _SHAPES, tasks, true_concepts=true, text=folder / "text")
