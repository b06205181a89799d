"""Plain descriptions of a run and of what it runs on. They travel to the workers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from datagen.common.records import Config
from datagen.storage.folder import Folder
from trainables.saved_model.card import Origin
from trainables.training.stream_plan import HeldOut, StreamPlan


@dataclass(frozen=True)
class Job:
    """One training run: a method with one config and one seed, on one stream."""

    label: str
    """A name for logs and the dashboard."""
    method: str
    """`package.module:Name`."""
    config: Config
    stream: StreamPlan
    seed: int
    folder: Folder
    """Where checkpoints and the result go. A job whose result is there is not run again."""
    scored_on: HeldOut | None = None
    """The split whose outputs it stores. None for a trial that is scored by its accuracy alone."""
    chooses: bool = False
    """Whether those outputs are a trial's, which sees no more validation samples than any other."""
    floors: tuple[float | None, ...] = ()
    """A trial is pruned when its validation accuracy after task i is under `floors[i]`."""
    curves: Folder | None = None
    """Where TensorBoard's files go."""
    illustrated: bool = False
    """Whether a final run keeps thumbnails for the report."""
    card: Origin = field(default_factory=Origin)
    """What a final model must know about its inputs to be used outside the run folder."""
    debug: bool = False
    """Check every step, and raise at a divergence, so that a debugger finds that step's frames."""

    @property
    def is_trial(self) -> bool:
        return self.chooses or not self.scored_on


@dataclass(frozen=True)
class Resources:
    """What a job runs on: `workers` data-parallel processes, each with `cpus` threads and `gpus`."""

    workers: int = 1
    cpus: int = 1
    gpus: float = 0
    precision: str = "float32"
    stack: int = 1
    """The most jobs of one arm that are trained as one."""


def stacks(jobs: Iterable[Job], most: int) -> Iterator[list[Job]]:
    """Runs of at most `most` neighbours."""
    left = iter(jobs)
    while stack := list(islice(left, most)):
        yield stack


def joined_label(jobs: Iterable[Job]) -> str:
    """Such as `kandy2/cem/seed-0+2`, for jobs of one arm."""
    first, *others = dict.fromkeys(job.label for job in jobs)
    return "+".join([first, *(label.rpartition("-")[2] for label in others)])
