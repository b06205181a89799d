"""Plain descriptions of the data that a run may see, and of the run itself. They travel to the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from datagen.source import Kind
from datagen.storage.folder import Folder
from datagen.store import Shard
from trainables.scenarios import SCENARIOS, Scenario

VERSION = 1
"""Part of every trial's and final run's key. Raise it when the loop gives other numbers."""

Shapes = dict[str, tuple[tuple[int, ...], str]]
"""Each kind of feature, with its shape for one image and its dtype."""

HeldOut = Literal["val", "test"]


@dataclass(frozen=True)
class GroupPlan:
    """One binary task or one class."""

    name: str
    shards: tuple[Shard, ...]
    concepts: tuple[str, ...] = ()
    """The concepts that the class has."""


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
    labelled_by_sample: bool = False
    """Whether a sample's true concepts are also its labels for the known concepts of the same names."""

    @property
    def scenario(self) -> Scenario:
        return SCENARIOS[self.kind]

    @property
    def steps(self) -> int:
        """How many times the learner is given new data."""
        return 1 if self.joint else len(self.tasks)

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


@dataclass(frozen=True)
class Job:
    """One training run: a method with one config and one seed, on one stream."""

    label: str
    """A name for logs and the dashboard."""
    method: str
    """`package.module:Name`."""
    config: dict[str, Any]
    stream: StreamPlan
    seed: int
    folder: Folder
    """Where checkpoints and the result go. A job whose result is there is not run again."""
    scored_on: HeldOut | None = None
    """The split that a final run is scored on. None for a trial."""
    floors: tuple[float | None, ...] = ()
    """A trial is pruned when its validation accuracy after task i is under `floors[i]`."""
    curves: Folder | None = None
    """Where TensorBoard's files go."""
    illustrated: bool = False
    """Whether a final run keeps thumbnails for the report."""
    card: dict[str, Any] = field(default_factory=dict)
    """What a final model must know about its inputs to be used outside the run folder."""


@dataclass(frozen=True)
class Resources:
    """What a job runs on: `workers` data-parallel processes, each with `cpus` threads and `gpus`."""

    workers: int = 1
    cpus: int = 1
    gpus: float = 0
    precision: str = "float32"
