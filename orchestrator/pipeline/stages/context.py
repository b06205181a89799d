"""What every stage of one sweep works with."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from datagen.storage.result import Result
from orchestrator.engine.assignments import Assignment
from orchestrator.engine.executor import Executor
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.layout import ArmFolder
from trainables.jobs.job import Job, Resources
from trainables.jobs.progress import TaskReport
from trainables.training.stream_plan import HeldOut


@dataclass(frozen=True)
class Sweep:
    plans: list[ArmPlan]
    arms: dict[str, ArmFolder]
    executor: Executor
    monitor: Monitor
    scored_on: HeldOut
    redo: tuple[str, ...]
    """The stages that must not reuse what the cache holds."""
    between_items: Callable[[], None] = lambda: None
    """Called now and then during long work. It raises any error that has ended the sweep meanwhile."""
    coming: Callable[[], list[Resources]] = list
    """What earlier arms have yet to ask for. An actor keeps what it holds, so that must be left to them."""
    prepared: set[str] = field(default_factory=set)
    """The keys of the cache entries that this sweep has seen to. Arms share them, and redo each only once."""

    def workers(self, gpu: bool) -> int:
        """How many the feature stage may have."""
        return max(1, self.executor.spare(self.coming(), gpu))

    def is_first_to_need(self, key: str) -> bool:
        is_first = key not in self.prepared
        self.prepared.add(key)
        return is_first


class JobCounter:
    """Counts finished runs, with unfinished ones by their share."""

    def __init__(self) -> None:
        self._shares: dict[Folder, float] = {}

    def hear(self, report: TaskReport) -> None:
        self._shares[report.folder] = report.done / report.of

    def finish(self, jobs: Iterable[Job]) -> None:
        self._shares.update({job.folder: 1.0 for job in jobs})

    def count(self, jobs: Iterable[Job]) -> float:
        return sum(self._shares.get(job.folder, 0.0) for job in jobs)


class TrainingStage(Protocol):
    """One arm's search, or its final runs. It is over when it has no assignment waiting or running."""

    unit: str
    total: int
    counter: JobCounter

    def new_assignments(self) -> list[Assignment]:
        """Those that can start now. It is asked at the start, and whenever one of its assignments is finished."""

    def done(self) -> float:
        """How many of `total` are finished, with the running ones by their share."""


def holding(entry: Folder, monitor: Monitor) -> AbstractContextManager[None]:
    """The lock on a cache entry, which is waited for while another sweep fills it."""
    return hold(entry, wait=True, on_wait=lambda: monitor.say(f"Waiting for another run to fill {entry}."))


def say_damage(monitor: Monitor, results: Iterable[Result]) -> None:
    """Of the results that are about to be computed, name those that had been complete."""
    for damage in filter(None, (result.damage() for result in results)):
        monitor.say(f"{damage} It is computed again.")
