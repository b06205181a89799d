"""Training work, as the stages hand it to an executor."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from datagen.common.records import Config
from trainables.jobs.job import Job, Resources, joined_label
from trainables.jobs.progress import TaskReport


@dataclass(frozen=True, repr=False, eq=False)
class Assignment:
    """A trial, or some final runs of one arm. Its jobs run on the same workers, one stack after the other."""

    kind: Literal["trial", "seed"]
    jobs: list[Job]
    configs: dict[str, Config]
    """By each job's label, with dotted keys."""
    searched: tuple[str, ...]
    """The keys of the arm's space."""
    resources: Resources
    on_train: bool
    """Whether Ray Train runs it, on workers of its own."""
    timeout: float | None
    """The seconds that it may go without finishing a task."""

    @property
    def label(self) -> str:
        return joined_label(self.jobs)

    @property
    def hyperparameters(self) -> Config:
        """The searched values that all its jobs share."""
        first, *others = self.configs.values()
        return {key: first[key] for key in self.searched if all(other[key] == first[key] for other in others)}

    @property
    def title(self) -> str:
        """Such as `kandy2/cem/trial-3 lr=0.001`."""
        values = (
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={json.dumps(value)}"
            for key, value in self.hyperparameters.items()
        )
        return " ".join([self.label, *values, *(["(Ray Train)"] if self.on_train else [])])

    def __repr__(self) -> str:
        return self.label


class Assignments(Protocol):
    """A queue of training work, which may grow whenever an assignment is finished."""

    def take(self, fits: Callable[[Assignment], bool]) -> Assignment | None:
        """The most urgent waiting assignment that `fits`. It raises an exception once the sweep is stopping."""

    def hear(self, assignment: Assignment, report: TaskReport) -> None: ...

    def finish(self, assignment: Assignment, failure: Exception | None = None) -> None:
        """A failure ends the assignment's arm, and no other."""

    def say(self, message: str) -> None: ...
