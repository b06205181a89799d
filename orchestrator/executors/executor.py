"""The one interface through which stages hand out work."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from datagen.common.node import prepare_node
from datagen.features.backbones.loading import best_precision
from datagen.storage.folder import Folder
from datagen.workers.work import Pool, Work
from orchestrator.cluster.capacity import Capacity, local_capacity
from trainables.jobs.job import Job, Resources


@dataclass(frozen=True, repr=False, eq=False)
class Assignment:
    """Jobs of one arm that run on the same workers, one stack after the other."""

    label: str
    jobs: list[Job]
    resources: Resources
    own_workers: bool
    """Whether it gets workers of its own, because it needs several or takes minutes."""

    def __repr__(self) -> str:
        return self.label


class Assignments(Protocol):
    """A queue of training work, which may grow whenever an assignment is finished."""

    def take(self, fits: Callable[[Assignment], bool]) -> Assignment | None:
        """The most urgent waiting assignment that `fits`. It raises an exception once the sweep is stopping."""

    def finish(self, assignment: Assignment) -> None: ...

    def is_waiting(self) -> bool:
        """Whether there is an assignment that has not been taken."""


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
    def map(self, step: str, work: Work, items: int, pool: Pool) -> Iterator[int]:
        """Call `work` for each item below `items`, and yield each as it is finished, in any order."""

    @abstractmethod
    def train(self, assignments: Assignments) -> Future[None]:
        """Run `assignments` until none is waiting or running. The result comes then, or with the first error."""

    @abstractmethod
    def alongside(self, task: Callable[[], None]) -> Future[None]:
        """Do some of the driver's own work without holding up the workers. Such tasks run in order."""

    @abstractmethod
    def has_room_beside(self, running: Sequence[Assignment]) -> bool:
        """Whether `map` would find an idle CPU while these assignments run."""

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
