"""The entry to a job, for any worker."""

from collections.abc import Sequence

import torch

from datagen.node import prepare_node
from datagen.storage.result import Result
from trainables.jobs.final import FinalRun
from trainables.jobs.job import Job, Resources
from trainables.jobs.trial import Progress, TrialRun
from trainables.training.loop import train_alone
from trainables.training.stack import run_together
from trainables.training.team import Team


def run_job(job: Job, resources: Resources, progress: Progress | None = None, device: str = "cpu") -> None:
    """Finish `job`, unless its result exists. Every worker of the team calls this."""
    run_stack([job], resources, progress, device)


def run_stack(
    jobs: Sequence[Job], resources: Resources, progress: Progress | None = None, device: str = "cpu"
) -> None:
    """The same for jobs of one arm, which are trained as one. More than one need a team of one."""
    prepare_node(device.startswith("cuda"))
    team = Team.current()
    left = [job for job in jobs if not team.agree(Result(job.folder).is_complete())]
    runs = [
        (FinalRun if job.scored_on else TrialRun)(job, team, progress, device, resources.precision)
        for job in left
    ]
    for run in runs:
        run.share, run.stream.resident = 1 / len(runs), runs[0].stream.resident
    torch.set_num_threads(resources.cpus)
    torch.set_flush_denormal(True)  # Adam's moments of idle weights decay into denormals, which are slow.
    try:
        if len(runs) == 1:
            for training in runs[0].phases():
                train_alone(training, team, resources.precision)
        else:
            run_together([run.phases() for run in runs], resources.precision)
    finally:
        torch.set_flush_denormal(False)
