"""Streams whose images have concept labels of their own, of which some may be unknown."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from datagen.features.cache import npy_files, shard_result
from datagen.features.texts import write_texts
from datagen.protocol.source import NOT_KNOWN, Group, Sample
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from trainables.training.stream_plan import GroupPlan, StreamPlan

CONCEPTS = ("red", "large", "odd")
"""Three images in ten are red, and six are large, whatever their class. `odd` goes by the class."""
WIDTH = 16
_SIZES = {"train": 40, "val": 10, "test": 30}


@dataclass
class _Labels:
    by_split: dict

    def read_group(self, index):
        samples = (
            Sample(split, b"-", index, concepts=tuple(row))
            for split, rows in self.by_split.items()
            for row in rows.tolist()
        )
        return Group(samples, partly_labelled=True)


def own_labels_stream(path, unknown=(0, 0, 0)):
    """Four classes. `unknown` is the share of each concept's training labels that is hidden."""
    folder, rng, groups = Folder(path), np.random.default_rng(0), []
    directions = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
    for index in range(4):
        truth = {split: rng.random((size, 3)) < [0.3, 0.6, index % 2] for split, size in _SIZES.items()}
        told = np.where(rng.random(truth["train"].shape) < unknown, NOT_KNOWN, truth["train"])
        centres = {split: labels @ directions[:3] + directions[3 + index] for split, labels in truth.items()}
        features = {split: rng.normal(own, 0.2) for split, own in centres.items()}
        listed = ("large", "odd") if index % 2 else ("large",)
        groups.append(_written(folder, index, {**truth, "train": told}, features, listed))
    return _plan(folder, groups, CONCEPTS, directions)


def noisy_labels_stream(path):
    """Eight classes that are easy to see. A fifth of each image's labels differ from its class's list."""
    folder, rng, groups = Folder(path), np.random.default_rng(0), []
    directions, concepts = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0], tuple("abcdefgh")
    for index, has in enumerate(rng.random((8, 8)) < 0.4):
        labels = {split: has ^ (rng.random((size, 8)) < 0.2) for split, size in _SIZES.items()}
        centre = has @ directions[:8] + directions[8 + index]
        features = {split: rng.normal(centre, 0.45, (size, WIDTH)) for split, size in _SIZES.items()}
        groups.append(_written(folder, index, labels, features, tuple(compress(concepts, has))))
    return _plan(folder, groups, concepts, directions)


def _written(folder, index, labels, features, listed):
    data = StoredData(folder / "data")
    data.write_group(_Labels({split: own.astype(int) for split, own in labels.items()}), index)
    for shard in data.shards(index):
        pooled = features[shard.split].astype(np.float32)[None]
        arrays = {"pooled": pooled, "tokens": pooled[:, :, None].astype(np.float16)}
        shard_result(folder / "features", shard).write(npy_files(arrays), {})
    return GroupPlan(f"class {index}", tuple(data.shards(index)), listed)


def _plan(folder, groups, concepts, directions):
    """Two experiences. The concepts' and then the classes' texts are the `directions`."""
    names, half = [*concepts, *(group.name for group in groups)], len(groups) // 2
    write_texts(folder / "text", names, directions[: len(names)])
    shapes = dict.fromkeys(("pooled", "text"), ((WIDTH,), "float32")) | {"tokens": ((1, WIDTH), "float16")}
    return StreamPlan(
        "classes",
        folder / "data",
        folder / "features",
        shapes,
        (tuple(groups[:half]), tuple(groups[half:])),
        true_concepts=concepts,
        given_concepts=concepts,
        text=folder / "text",
        labelled_by_sample=True,
    )
