"""The one interface through which stages hand out work."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.common.this_machine import prepare_node
from datagen.features.backbones.loading import best_precision
from datagen.pool_work import Pool, Work
from datagen.storage.folder import Folder
from orchestrator.engine.assignments import Assignments
from orchestrator.engine.cluster.capacity import Capacity, local_capacity
from orchestrator.engine.studies import Study
from trainables.jobs.job import Resources

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

_ROUNDING = 1e-6
"""Fractions of a GPU do not add up exactly."""


class Executor(ExitStack, ABC):
    """Use it in a `with` block. What it says of the hardware holds for this machine, unless a subclass differs."""

    place = "this machine"

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.logs: Path | None = None

    @abstractmethod
    def start(self) -> None:
        """Get ready for work, if that has not been done. Call it from the thread that made the executor."""

    @abstractmethod
    def map(self, step: str, work: Work, items: int, pool: Pool) -> Generator[int, None, None]:
        """Call `work` for each item below `items`, and yield each as it is finished, in any order."""

    @abstractmethod
    def train(self, assignments: Assignments) -> Future[None]:
        """Run `assignments` until none is waiting or running. The result comes then, or if the sweep must stop."""

    @abstractmethod
    def alongside(self, task: Callable[[], None]) -> Future[None]:
        """Do some of the driver's own work without holding up the workers. Such tasks run in order."""

    @abstractmethod
    def new_study(self, space: Mapping[str, Any], sampler: "BaseSampler") -> Study:
        """What proposes a search's points. Every executor's proposes the same."""

    def check_workers(self, arm: str, workers: int) -> None:
        """Refuse an arm whose runs cannot have so many workers here."""

    def check_nodes(self, gpu: bool, out: Folder, cache: Folder, model_folders: Sequence[Path]) -> None:
        """Refuse hardware or storage that the workers could not use."""
        prepare_node(gpu)

    def run_all(self, step: str, work: Work, items: int, pool: Pool) -> None:
        for _ in self.map(step, work, items, pool):
            pass

    @cached_property
    def capacity(self) -> Capacity:
        return local_capacity()

    def precision(self, gpu: bool) -> str:
        """The fastest precision of all the GPUs, or all the CPUs, that may run a backbone."""
        return best_precision("cuda" if gpu else "cpu")

    @property
    def cpus_without_gpus(self) -> int:
        """How many CPUs work may ask for without making an autoscaler start a GPU node."""
        return self.capacity.cpus

    def slots(self, resources: Resources) -> int:
        """How many runs on `resources` fit at once."""
        cpus = self.capacity.cpus if resources.gpus else self.cpus_without_gpus
        by_cpu = cpus // (resources.workers * resources.cpus)
        by_gpu = int(self.capacity.gpus / (resources.workers * resources.gpus)) if resources.gpus else by_cpu
        return max(1, min(by_cpu, by_gpu))

    def spare(self, claims: Sequence[Resources], gpu: bool) -> int:
        """How many workers with a CPU, and with `gpu` a whole GPU each, fit beside these runs."""
        cpus = self.capacity.cpus - sum(each.workers * each.cpus for each in claims)
        if gpu:
            gpus = self.capacity.gpus - sum(each.workers * each.gpus for each in claims)
            return min(cpus, math.floor(gpus + _ROUNDING))
        return min(
            cpus, self.cpus_without_gpus - sum(each.workers * each.cpus for each in claims if not each.gpus)
        )

    def holds(self, claims: Sequence[Resources]) -> bool:
        """Whether these can all run at once."""
        return min(self.spare(claims, gpu=True), self.spare(claims, gpu=False)) >= 0
