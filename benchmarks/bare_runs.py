"""The task loop alone: no Ray, checkpoint, evaluation or metric."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from trainables.jobs.job import Job
from trainables.registry import build_method, method_class
from trainables.training.loop import Learner, run_tasks
from trainables.training.stream import Stream


@dataclass(frozen=True)
class BareRun:
    """Each list has an entry for each task."""

    seconds: list[float]
    steps: list[int]

    def step_seconds(self, tasks: slice = slice(None)) -> float:
        """The mean over these tasks, with each step's share of the work between steps."""
        return sum(self.seconds[tasks]) / sum(self.steps[tasks])


def bare_run(job: Job) -> BareRun:
    """Train a CEM's `job` on one thread, and count its CPU time and Adam's steps."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    clocks, counts = [time.process_time()], [0]
    cls = method_class(job.method)
    stream = Stream(job.stream, cls.needs(cls.Config.model_validate(job.config)))

    def note(learner: Learner, _losses: list[float]) -> bool:
        clocks.append(time.process_time())
        counts.append(int(learner.moments["head.project.weight"]["step"]))
        return True

    run_tasks(
        stream, lambda: Learner(build_method(job.method, job.config, stream.shapes, job.seed), job.seed), note
    )
    return BareRun(np.diff(clocks).tolist(), np.diff(counts).tolist())
