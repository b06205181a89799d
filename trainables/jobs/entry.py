"""The entry to a job, for any worker."""

import torch

from datagen.node import prepare_node
from datagen.storage.result import Result
from trainables.jobs.final import FinalRun
from trainables.jobs.job import Job, Resources
from trainables.jobs.trial import Progress, TrialRun
from trainables.training.team import Team


def run_job(job: Job, resources: Resources, progress: Progress | None = None, device: str = "cpu") -> None:
    """Finish `job`, unless its result exists. Every worker of the team calls this."""
    prepare_node(device.startswith("cuda"))
    team = Team.current()
    if team.agree(Result(job.folder).is_complete()):
        return
    torch.set_num_threads(resources.cpus)
    torch.set_flush_denormal(True)  # Adam's moments of idle weights decay into denormals, which are slow.
    try:
        (FinalRun if job.scored_on else TrialRun)(job, team, progress, device).run(resources.precision)
    finally:
        torch.set_flush_denormal(False)
