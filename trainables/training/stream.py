"""The data of one run, opened from its plan."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from datagen.common.keys import derive_seed, random_stream
from datagen.features.reader import FeatureReader
from datagen.features.texts import read_texts
from datagen.protocol.source import Split
from datagen.storage.data_set import Shard, StoredData
from datagen.storage.folder import Folder
from trainables.method import Needs
from trainables.samples import UNKNOWN, FeatureSource, OwnConcepts, Samples
from trainables.task import Task, Vocabulary
from trainables.training.arrival import blurred
from trainables.training.stream_plan import HeldOut, Shots, StreamPlan, concept_table

if TYPE_CHECKING:
    from datagen.features.backbones.tuning import Tail

_LEAST_PREFETCHED_BYTES = 2**26


class Stream:
    """Hands a method one task at a time, and the loop the held-out samples that the plan lists."""

    def __init__(self, plan: StreamPlan, needs: Needs, device: torch.device | str = "cpu") -> None:
        self.plan, self.needs, self.device = plan, needs, torch.device(device)
        self.resident: dict[bytes, FeatureSource] = {}
        """The sources that hold their features on the device, by their samples. A stack's streams share it."""
        self.tail: Tail | None = None
        if plan.tuned:
            from datagen.features.backbones import tuning  # No other run needs the hub's library.

            self.tail = tuning.Tail(*plan.tuned, self.device)
        self._splits: dict[Split, Samples] = {}
        self._supervised: dict[Split, np.ndarray] = {}
        self._all_of_val: Samples | None = None
        self._adapted: Folder | None = None
        self._caching_seconds = 0.0

    @property
    def tuning(self) -> "Tail | None":
        """The tuned blocks, as long as the stored features have to go through them."""
        return None if self._adapted else self.tail

    @property
    def features(self) -> Folder:
        return self._adapted or self.plan.features

    def start(self, seed: int) -> None:
        """Put any tuned blocks back to the start of the run with this seed."""
        if self.tail:
            self.tail.start(derive_seed(seed, "adapters"))
            self._read_from(None)

    def freeze_if_adapted(self) -> None:
        """With `tune_tasks`, the tuned blocks now stay as they are, and their outputs come from the cache."""
        if self.tail and self.tail.spec.tune_tasks:
            from datagen.features.adapted import adapted_features

            shards, started = [*self.plan.shards, *self.plan.fresh], time.monotonic()
            self._read_from(adapted_features(self.tail, self.plan.features, shards, self.device))
            self._caching_seconds += time.monotonic() - started

    def take_caching_seconds(self) -> float:
        """Since the last call. As for a frozen backbone, the time for features does not count as training."""
        seconds, self._caching_seconds = self._caching_seconds, 0.0
        return seconds

    def _read_from(self, adapted: Folder | None) -> None:
        self._adapted, self._splits, self._all_of_val, self.resident = adapted, {}, None, {}

    @property
    def kinds(self) -> tuple[str, ...]:
        """The features that the method asks for, and their parts, such as `objects.view.colour` of `objects`."""
        wanted = self.needs.inputs
        parts = (kind for kind in self.plan.shapes if kind not in wanted and kind.partition(".")[0] in wanted)
        return (*wanted, *sorted(parts))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """What a method's constructor takes."""
        kinds = (*self.kinds, "text") if self.needs.text else self.kinds
        kinds += ("teacher",) * ("teacher" in self.plan.shapes)
        return {kind: self.plan.shapes[kind][0] for kind in kinds}

    @property
    def sample_bytes(self) -> int:
        """The size of the features that the method reads for one image."""
        shapes = (self.plan.shapes[kind] for kind in (self.tuning.takes if self.tuning else self.kinds))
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
        train.source.read.clear()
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
            taught=self._as_the_teacher_saw(train[current]),
            part=0 if self.plan.is_blurry else None,
        )

    def _as_the_teacher_saw(self, samples: Samples) -> Samples | None:
        if not (teacher := self.plan.teacher):
            return None
        shards = teacher.covered(self.plan.shards)
        ids = np.concatenate([shard.first_id + np.arange(shard.rows) for shard in shards])
        shapes = {"pooled": self.plan.shapes["teacher"]}
        source = FeatureSource(FeatureReader(teacher.folder, shards), shapes, self.device)
        return replace(samples[np.isin(samples.ids, ids)], source=source)

    def prefetch(self, step: int) -> None:
        """Have the training features of `step` brought to this node's memory meanwhile, if they are large."""
        train = self._split("train")
        ids = train.ids[train.tasks == step]
        if train.source.resident_ids is None and len(ids) * self.sample_bytes >= _LEAST_PREFETCHED_BYTES:
            train.source.reader.prefetch(list(train.source.stored), ids)

    def earlier_read(self, step: int) -> set[int]:
        """The training samples of the tasks before `step` whose features were read since `task` was last called."""
        train = self._split("train")
        return train.source.read.intersection(train.ids[train.tasks < step].tolist())

    def held_out(self, split: HeldOut, step: int | None = None) -> Samples:
        """The samples of `split`, of the tasks seen after `step` or of all."""
        samples = self._split(split)
        return samples if step is None else samples[samples.tasks <= self.last_task(step)]

    def scored(self, split: HeldOut) -> Samples:
        """`shots` limits what a run is tuned on, and not what it is scored on."""
        if split != "val" or not self.plan.shots:
            return self._split(split)
        if self._all_of_val is None:
            self._all_of_val = self._load("val", None)[0]
        return self._all_of_val

    def fresh(self) -> tuple[Samples, np.ndarray]:
        """The plan's fresh scenes, and what each task's true rule says about them [n, tasks]."""
        plan = self.plan
        tables = [StoredData(plan.data).read(shard, ["id", "concepts"]) for shard in plan.fresh]
        ids, verdicts = (np.concatenate([table[name] for table in tables]) for name in ("id", "concepts"))
        ids, verdicts = ids[seen := self._were_seen(ids, plan.fresh)], verdicts[seen]
        source = replace(self._split("val").source, reader=FeatureReader(self.features, plan.fresh))
        samples = Samples(ids, np.zeros_like(ids), np.full_like(ids, UNKNOWN), verdicts[:, :0], source)
        return samples, verdicts[:, [task[0].shards[0].group for task in plan.tasks]]

    def vocabulary(self, step: int) -> Vocabulary:
        plan = self.plan
        last = len(plan.tasks) - 1 if plan.is_blurry else self.last_task(step)
        groups = plan.scenario.outputs(plan.tasks, last)
        names = tuple(group.name for group in groups)
        class_text = self.texts(names, plan.prompts.classes, True)
        vocabulary = Vocabulary(
            plan.scenario.kind, names, class_text=class_text, object_words=dict(plan.object_words)
        )
        if not (self.needs.concepts and plan.scenario.outputs_grow):
            return vocabulary
        concepts = plan.concepts(last, everything=self.needs.all_concepts)
        table = torch.from_numpy(concept_table(groups, concepts)).float().to(self.device)
        text = self.texts(concepts, plan.prompts.concepts, False)
        return replace(vocabulary, concepts=concepts, table=table, concept_text=text)

    def texts(self, names: Sequence[str], templates: Sequence[str], of_classes: bool) -> torch.Tensor | None:
        if not (self.needs.text and self.plan.text):
            return None
        return torch.from_numpy(read_texts(self.plan.text, names, templates)).to(self.device)

    def _split(self, split: Split) -> Samples:
        if split not in self._splits:
            self._splits[split], self._supervised[split] = self._load(split, self.plan.shots)
        return self._splits[split]

    def _annotations(self, split: Split) -> tuple[list[Shard], list[np.ndarray]]:
        """The split's shards, and its columns: ids, tasks, labels, true concepts, and which are supervised."""
        plan, shards, parts = self.plan, [], []
        groups = [(task, group) for task, members in enumerate(plan.tasks) for group in members]
        outputs = plan.scenario.output_of([group for _, group in groups])
        stored = ("train", "test") if plan.fold and split != "val" else (split,)
        for output, (task, group) in zip(outputs, groups, strict=True):
            for shard in (shard for shard in group.shards if shard.split in stored):
                table = StoredData(plan.data).read(shard, ["id", "label", "concepts", "supervised"])
                labels = self._flipped(plan.scenario.labels(np.array(table["label"]), output), shard)
                concepts = np.array(table["concepts"], np.int8)
                parts.append((table["id"], [task] * shard.rows, labels, concepts, table["supervised"]))
                shards.append(shard)
        if not shards:
            raise LookupError(f"this run was given no {split} split")
        return shards, [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _flipped(self, labels: np.ndarray, shard: Shard) -> np.ndarray:
        share, seed = self.plan.flipped
        if share and shard.split == "train":
            order = random_stream(seed, "flipped", shard.first_id).permutation(shard.rows)
            labels[order[: round(share * shard.rows)]] ^= 1
        return labels

    def _load(self, split: Split, shots: Shots | None) -> tuple[Samples, np.ndarray]:
        """The samples, and which of them are supervised."""
        plan, (shards, columns) = self.plan, self._annotations(split)
        rows = np.flatnonzero(self._in_split(split, columns[0], shots))
        rows = rows[self._were_seen(columns[0][rows], shards)]
        ids, tasks, labels, concepts, supervised = (column[rows] for column in columns)
        # A source a split, so that what a method is handed cannot reach the test features or labels.
        shapes = {kind: plan.shapes[kind] for kind in self.kinds}
        labelled = (
            self._own_concepts(ids, concepts) if plan.labelled_by_sample and self.needs.concepts else None
        )
        source = FeatureSource(
            FeatureReader(self.features, shards), shapes, self.device, labelled, tail=self.tuning
        )
        if ids.tobytes() not in self.resident:
            self.resident[ids.tobytes()] = source.kept_on_device(ids)
        kept = self.resident[ids.tobytes()]
        source = replace(source, resident=kept.resident, resident_ids=kept.resident_ids)
        samples = Samples(ids, tasks, labels, concepts, source)
        if split == "train" and plan.is_blurry:
            samples = blurred(samples, len(plan.tasks), *plan.blurry)
        return samples, supervised

    def _in_split(self, split: Split, ids: np.ndarray, shots: Shots | None) -> np.ndarray:
        """[ids] Which of the stored samples belong to the split in this run."""
        plan, kept = self.plan, ~np.isin(ids, self.plan.left_out)
        if plan.fold and split != "val":
            return kept & (np.isin(ids, plan.fold.tested) == (split == "test"))
        if shots and split != "test":
            kept[kept] = self._shots(shots, split, kept)
        return kept

    def _were_seen(self, ids: np.ndarray, shards: Sequence[Shard]) -> np.ndarray:
        return ~np.isin(ids, self._refused_among(shards))

    def refused(self, split: HeldOut) -> list[int]:
        """The samples that would have been scored in `split`, by this run or by that of another fold."""
        stored = ("train", "test") if self.plan.fold and split != "val" else (split,)
        return sorted(self._refused_among([shard for shard in self.plan.shards if shard.split in stored]))

    def _refused_among(self, shards: Sequence[Shard]) -> list[int]:
        """An image that an object finder refused has no features, so it is neither learned nor scored."""
        if "objects" not in self.plan.shapes:
            return []
        from datagen.features.object_cache import refused_ids  # It imports SciPy.

        return refused_ids(self.plan.features, shards)

    def _shots(self, shots: Shots, split: Split, usable: np.ndarray) -> np.ndarray:
        """Which of the split's `usable` samples are kept."""
        kept, start = [], 0
        for task, groups in enumerate(self.plan.tasks):
            for group in groups:
                end = start + sum(shard.rows for shard in group.shards if shard.split == split)
                size, start = int(usable[start:end].sum()), end
                is_limited = task >= shots.first_task
                kept.append(shots.kept(group.title, size, split) if is_limited else np.ones(size, bool))
        return np.concatenate(kept)

    def _own_concepts(self, ids: np.ndarray, values: np.ndarray) -> OwnConcepts:
        names, order = self.plan.concepts(len(self.plan.tasks), everything=True), np.argsort(ids)
        columns = [names.index(name) if name in names else len(names) for name in self.plan.true_concepts]
        return OwnConcepts(ids[order], values[order], np.array(columns, np.int64))


def _recall(by_id: Samples, ids: np.ndarray) -> Samples:
    ids = np.asarray(ids, np.int64)
    if len(unknown := ids[~np.isin(ids, by_id.ids)]):
        raise LookupError(f"sample {unknown[0]} is no training sample of a task seen so far")
    return by_id[np.searchsorted(by_id.ids, ids)]
