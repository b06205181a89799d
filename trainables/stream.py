"""The data of one run, opened from its plan."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from datagen.feature_reader import FeatureReader
from datagen.keys import random_stream
from datagen.source import Split
from datagen.store import StoredData
from datagen.text_features import read_texts
from trainables.method import Needs, Task, Vocabulary
from trainables.plan import HeldOut, StreamPlan, concept_table
from trainables.samples import UNKNOWN, FeatureSource, Samples


class Stream:
    """Hands a method one task at a time, and the loop the held-out samples that the plan lists."""

    def __init__(self, plan: StreamPlan, needs: Needs, device: torch.device | str = "cpu") -> None:
        self.plan = plan
        self.needs = needs
        self.device = torch.device(device)
        self._splits: dict[Split, Samples] = {}
        self._supervised: dict[Split, np.ndarray] = {}
        shards = [shard for task in plan.tasks for group in task for shard in group.shards]
        shapes = {kind: plan.shapes[kind] for kind in needs.inputs}
        # A reader a split, so that what a method is handed cannot reach the test features.
        self._sources = {
            split: FeatureSource(
                FeatureReader(plan.features, [shard for shard in shards if shard.split == split]),
                shapes,
                self.device,
            )
            for split in {shard.split for shard in shards}
        }

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """What a method's constructor takes."""
        return {kind: self.plan.shapes[kind][0] for kind in (*self.needs.inputs, *["text"] * self.needs.text)}

    @property
    def sample_bytes(self) -> int:
        """The size of the features that the method reads for one image."""
        shapes = (self.plan.shapes[kind] for kind in self.needs.inputs)
        return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in shapes)

    def last_task(self, step: int) -> int:
        """The last task that the learner has seen after `step`."""
        return len(self.plan.tasks) - 1 if self.plan.joint else step

    def task(self, step: int, seed: int, *, everything: bool = False) -> Task:
        """The data of `step`, or with `everything`, of all the tasks seen by then."""
        joint = self.plan.joint or everything
        train, val = self._split("train"), self._split("val")
        if not self.needs.true_concepts:
            train, val = train.without_concepts(), val.without_concepts()
        supervised = self._supervised["train"]
        train = replace(train, labels=np.where(supervised, train.labels, UNKNOWN))
        first, last = 0 if joint else step, self.last_task(step)
        current = (first <= train.tasks) & (train.tasks <= last)
        seen = train[train.tasks <= last]
        return Task(
            index=step,
            joint=joint,
            train=train[current & supervised],
            val=val[(first <= val.tasks) & (val.tasks <= last)],
            unlabelled=train[current & ~supervised],
            recall=partial(_recall, seen[np.argsort(seen.ids)]),
            random=partial(random_stream, seed, "method", step),
        )

    def held_out(self, split: HeldOut, step: int | None = None) -> Samples:
        """The samples of `split`, of the tasks seen after `step` or of all."""
        samples = self._split(split)
        return samples if step is None else samples[samples.tasks <= self.last_task(step)]

    def vocabulary(self, step: int) -> Vocabulary:
        if self.plan.kind == "binary":
            return Vocabulary("binary", tuple(task[0].name for task in self.plan.tasks))
        classes = [group for task in self.plan.tasks[: self.last_task(step) + 1] for group in task]
        names = tuple(group.name for group in classes)
        if not self.needs.concepts:
            return Vocabulary("classes", names)
        concepts = self.plan.concepts(self.last_task(step), everything=self.needs.all_concepts)
        table = torch.from_numpy(concept_table(classes, concepts)).float().to(self.device)
        if not self.needs.text:
            return Vocabulary("classes", names, concepts, table)
        assert self.plan.text is not None
        texts = (
            torch.from_numpy(read_texts(self.plan.text, part)).to(self.device) for part in (names, concepts)
        )
        return Vocabulary("classes", names, concepts, table, *texts)

    def _split(self, split: Split) -> Samples:
        if split not in self._sources:
            raise LookupError(f"this run was given no {split} split")
        if split not in self._splits:
            self._load(split)
        return self._splits[split]

    def _load(self, split: Split) -> None:
        data = StoredData(self.plan.data)
        groups = [(index, group) for index, task in enumerate(self.plan.tasks) for group in task]
        parts: dict[str, list[np.ndarray]] = {
            "id": [],
            "task": [],
            "label": [],
            "concepts": [],
            "supervised": [],
        }
        for position, (index, group) in enumerate(groups):
            for shard in group.shards:
                if shard.split == split:
                    table = data.read(shard, ["id", "label", "supervised", "concepts"])
                    table["task"] = [index] * shard.rows
                    if self.plan.kind == "classes":
                        table["label"] = [position] * shard.rows
                    for name, values in table.items():
                        parts[name].append(np.array(values, np.int8 if name == "concepts" else None))
        ids, tasks, labels, concepts, supervised = (np.concatenate(part) for part in parts.values())
        self._splits[split] = Samples(ids, tasks, labels, concepts, self._sources[split])
        self._supervised[split] = supervised


def _recall(by_id: Samples, ids: np.ndarray) -> Samples:
    ids = np.asarray(ids, np.int64)
    found = by_id[np.searchsorted(by_id.ids, ids).clip(max=len(by_id) - 1)]
    if (found.ids != ids).any():
        raise LookupError(f"sample {ids[found.ids != ids][0]} is no training sample of a task seen so far")
    return found
