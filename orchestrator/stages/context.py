"""What every stage of one sweep works with."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from datagen.storage.result import Result
from orchestrator.cluster.compute import Compute
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.monitor import Monitor
from trainables.jobs.job import Job
from trainables.training.stream_plan import HeldOut


@dataclass(frozen=True)
class Sweep:
    plans: list[ArmPlan]
    arms: dict[str, ArmFolder]
    compute: Compute
    monitor: Monitor
    scored_on: HeldOut
    redo: tuple[str, ...]
    """The stages that must not reuse what the cache holds."""


def holding(entry: Folder, monitor: Monitor) -> AbstractContextManager[None]:
    """The lock on a cache entry, which is waited for while another sweep fills it."""
    return hold(entry, wait=True, on_wait=lambda: monitor.say(f"Waiting for another run to fill {entry}."))


def say_damage(monitor: Monitor, results: Iterable[Result]) -> None:
    """Of the results that are about to be computed, name those that had been complete."""
    for damage in filter(None, (result.damage() for result in results)):
        monitor.say(f"{damage} It is computed again.")


class JobCounter:
    """Counts finished runs from what jobs write into their folders, with unfinished ones by their share."""

    def __init__(self) -> None:
        self._finished: set[Folder] = set()

    def count(self, jobs: Iterable[Job]) -> float:
        return sum(map(self._share, jobs))

    def _share(self, job: Job) -> float:
        if job.folder in self._finished:
            return 1.0
        try:
            progress = job.folder.read_sealed("progress.json")
            return progress["done"] / progress["of"]
        except FileNotFoundError:
            if job.folder.exists(Result(job.folder).manifest):
                self._finished.add(job.folder)
            return float(job.folder in self._finished)
