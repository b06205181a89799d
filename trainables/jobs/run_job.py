"""The entry to a job, for any worker."""

from collections.abc import Sequence
from functools import partial

import torch

from datagen.common.this_machine import prepare_node, strictly_if_possible
from datagen.storage.result import Result
from trainables.jobs.final_run import FinalRun
from trainables.jobs.job import Job, Resources
from trainables.jobs.progress import Progress
from trainables.jobs.trial import TrialRun
from trainables.training.loop import train_alone
from trainables.training.stack import run_together
from trainables.training.worker_group import WorkerGroup


def run_job(job: Job, resources: Resources, progress: Progress | None = None, device: str = "cpu") -> None:
    """Finish `job`, unless its result exists. Every worker of the worker group calls this."""
    run_stack([job], resources, progress, device)


def run_stack(
    jobs: Sequence[Job], resources: Resources, progress: Progress | None = None, device: str = "cpu"
) -> None:
    """The same for jobs of one arm, which are trained as one. More than one need a worker group of one."""
    prepare_node(is_gpu := device.startswith("cuda"))
    train = partial(_train, jobs, resources, progress, device)
    if is_gpu:
        strictly_if_possible(train)
    else:
        train()


def _train(jobs: Sequence[Job], resources: Resources, progress: Progress | None, device: str) -> None:
    """From the jobs' last checkpoints."""
    worker_group = WorkerGroup.current()
    left = [job for job in jobs if not worker_group.agree(Result(job.folder).is_complete())]
    runs = [
        (FinalRun if job.scored_on else TrialRun)(job, worker_group, progress, device, resources.precision)
        for job in left
    ]
    for run in runs:
        run.share, run.stream.resident = 1 / len(runs), runs[0].stream.resident
    torch.set_num_threads(resources.cpus)
    torch.set_flush_denormal(True)  # Adam's moments of idle weights decay into denormals, which are slow.
    try:
        if len(runs) == 1:
            for training in runs[0].phases():
                train_alone(training, worker_group, resources.precision)
        else:
            run_together([run.phases() for run in runs], resources.precision)
    finally:
        torch.set_flush_denormal(False)
