"""A plain description of the data that a run may see. It travels to the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from datagen.common.keys import random_stream
from datagen.features.backbones.spec import Backbone, Shapes
from datagen.features.cache import FeatureSet
from datagen.features.texts import Prompts
from datagen.protocol.source import Kind, Split
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from trainables.training.scenarios import SCENARIOS, Scenario

HeldOut = Literal["val", "test"]


@dataclass(frozen=True)
class GroupPlan:
    """One binary task or one class."""

    name: str
    shards: tuple[Shard, ...]
    concepts: tuple[str, ...] = ()
    """The concepts that the class has."""
    domain: str = ""

    @property
    def title(self) -> str:
        return f"{self.domain}/{self.name}" if self.domain else self.name


@dataclass(frozen=True)
class Shots:
    """A limit on the training samples of each class, and the same on its validation samples."""

    count: int
    first_task: int
    """Earlier tasks keep all their samples."""
    draw: tuple[int, int]
    """The data's seed, and the run's number. A smaller count keeps a part of what a larger one keeps."""

    def kept(self, title: str, size: int, split: Split = "train") -> np.ndarray:
        """[size] Which samples of a limited class are kept."""
        purpose = "shots" if split == "train" else f"{split} shots"
        return random_stream(self.draw[0], purpose, self.draw[1], title).permutation(size) < self.count


@dataclass(frozen=True)
class Fold:
    """One part of the stored training and test samples is tested, and the others are trained on."""

    number: int
    tested: tuple[int, ...]


@dataclass(frozen=True)
class StreamPlan:
    """The files of a stream of tasks. A run can read these and no others."""

    kind: Kind
    data: Folder
    features: Folder
    shapes: Shapes
    tasks: tuple[tuple[GroupPlan, ...], ...]
    """In the order of learning: one group for a binary task, several for an experience of classes."""
    joint: bool = False
    true_concepts: tuple[str, ...] = ()
    given_concepts: tuple[str, ...] = ()
    """Concepts that are known from the start, before any class has them."""
    later_concepts: tuple[str, ...] = ()
    """For a method that is given the whole vocabulary: the concepts of the tasks that a trial lacks."""
    text: Folder | None = None
    """The embeddings of class and concept names."""
    teacher: FeatureSet | None = None
    """The teacher's embeddings of some training images."""
    prompts: Prompts = Prompts()  # noqa: RUF009 (frozen)
    shots: Shots | None = None
    labelled_by_sample: bool = False
    """Whether a sample's true concepts are also its labels for the known concepts of the same names."""
    flipped: tuple[float, int] = (0, 0)
    """The share of binary training labels that are flipped, and the seed that chooses them."""
    blurry: tuple[float, int] = (0, 0)
    """The share of each class's training samples that arrive in other tasks, and the seed that chooses them."""
    one_pass: int | None = None
    """How many training samples a method is given at a time, where it gets each only once."""
    fresh: tuple[Shard, ...] = ()
    """For a final run: scenes from every task's templates, with the verdict of each group's true rule."""
    tuned: tuple[Backbone, str] | None = None
    """The backbone and its revision, where its last blocks are trained."""
    object_words: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each view of objects whose concepts have names, with those."""
    fold: Fold | None = None
    ties: tuple[tuple[int, int], ...] = ()
    """For a final run: each sample that is not independent of others, and the first of those, by id."""
    left_out: tuple[int, ...] = ()
    """By id, held-out samples that are copies of one that the run learns or is tuned on."""
    tested_copies: tuple[int, ...] = ()
    """Such copies that stay, because the test set is a benchmark's."""
    held_out: tuple[tuple[str, ...], ...] = ()
    """Combinations of true concepts that only test samples have."""

    @property
    def scenario(self) -> Scenario:
        return SCENARIOS[self.kind]

    @property
    def steps(self) -> int:
        """How many times the learner is given new data."""
        return 1 if self.joint else len(self.tasks)

    @property
    def is_blurry(self) -> bool:
        return bool(self.blurry[0]) and self.steps > 1

    @property
    def shards(self) -> list[Shard]:
        return [shard for task in self.tasks for group in task for shard in group.shards]

    def concepts(self, task: int, *, everything: bool = False) -> tuple[str, ...]:
        """The concepts known after `task`, in the order of their arrival; with `everything`, all there are."""
        known = [name for groups in self.tasks[: task + 1] for group in groups for name in group.concepts]
        later = [name for groups in self.tasks for group in groups for name in group.concepts]
        upfront = [*later, *self.later_concepts] if everything else []
        return tuple(dict.fromkeys([*self.given_concepts, *known, *upfront]))

    def without_test(self) -> "StreamPlan":
        def strip(group: GroupPlan) -> GroupPlan:
            return replace(group, shards=tuple(shard for shard in group.shards if shard.split != "test"))

        return replace(self, tasks=tuple(tuple(map(strip, task)) for task in self.tasks))

    def for_search(self, tasks: int, *, all_concepts: bool = False) -> "StreamPlan":
        """What a trial is given: no test split and, when continual, only the first `tasks`."""
        later = self.concepts(len(self.tasks)) if all_concepts else ()
        kept = self.tasks if self.joint else self.tasks[:tasks]
        return replace(self, tasks=kept, later_concepts=later).without_test()


def concept_table(classes: Sequence[GroupPlan], concepts: Sequence[str]) -> np.ndarray:
    """[classes, concepts] True where the class has the concept."""
    column = {name: position for position, name in enumerate(concepts)}
    table = np.zeros((len(classes), len(concepts)), bool)
    for row, group in enumerate(classes):
        table[row, [column[name] for name in group.concepts]] = True
    return table
