"""A stream whose images have concept labels of their own, of which some may be unknown."""

from dataclasses import dataclass

import numpy as np

from datagen.features.cache import npy_files, shard_result
from datagen.features.texts import write_texts
from datagen.protocol.source import NOT_KNOWN, Group, Sample
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from trainables.training.stream_plan import GroupPlan, StreamPlan

CONCEPTS = ("red", "large", "odd")
"""Three images in ten are red, and six are large, whatever their class. `odd` goes by the class."""
WIDTH, CLASSES = 16, 4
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


def own_labels_stream(path, unknown=(0, 0, 0), noise=0.2):
    """Two experiences. `unknown` is the share of each concept's training labels that is hidden."""
    folder, rng, groups = Folder(path), np.random.default_rng(0), []
    data, directions = StoredData(folder / "data"), np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
    for index in range(CLASSES):
        truth = {
            split: (rng.random((size, 3)) < [0.3, 0.6, index % 2]).astype(int)
            for split, size in _SIZES.items()
        }
        told = np.where(rng.random(truth["train"].shape) < unknown, NOT_KNOWN, truth["train"])
        data.write_group(_Labels({**truth, "train": told}), index)
        for shard in data.shards(index):
            pooled = truth[shard.split] @ directions[:3] + directions[3 + index]
            pooled = (pooled + rng.normal(0, noise, pooled.shape)).astype(np.float32)[None]
            arrays = {"pooled": pooled, "tokens": pooled[:, :, None].astype(np.float16)}
            shard_result(folder / "features", shard).write(npy_files(arrays), {})
        listed = ("large", "odd") if index % 2 else ("large",)
        groups.append(GroupPlan(f"class {index}", tuple(data.shards(index)), listed))
    write_texts(folder / "text", [*CONCEPTS, *(group.name for group in groups)], directions[: 3 + CLASSES])
    shapes = dict.fromkeys(("pooled", "text"), ((WIDTH,), "float32")) | {"tokens": ((1, WIDTH), "float16")}
    return StreamPlan(
        "classes",
        data.folder,
        folder / "features",
        shapes,
        (tuple(groups[:2]), tuple(groups[2:])),
        true_concepts=CONCEPTS,
        given_concepts=CONCEPTS,
        text=folder / "text",
        labelled_by_sample=True,
    )
