"""The one task loop. A Tune actor, a Ray Train worker and a unit test all run it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from datagen.keys import derive_seed, random_stream
from trainables.method import Method, Phase, Step
from trainables.samples import Samples, upload
from trainables.training.optimizers import Adam, Moments, learning_rate, update
from trainables.training.stream import Stream
from trainables.training.team import Team

VERSION = 1
"""Part of every run's key. Raise it when the loop, the stream or the team gives other numbers."""


class DivergedError(ArithmeticError):
    """Training gave a loss or an output that is not finite."""


@dataclass
class Learner:
    """All that changes during a run. Random streams derive from `seed` and `done`, so these are their state."""

    method: Method
    seed: int
    done: int = 0
    """The number of finished tasks."""
    moments: Moments = field(default_factory=dict)
    """Adam's state by parameter name, from the phases that keep it."""


class Training:
    """One phase of one run, for `train_alone` or a stack to carry out."""

    def __init__(self, learner: Learner, phase: Phase, rng: np.random.Generator) -> None:
        self.learner, self.phase, self.rng = learner, phase, rng
        names: dict[Tensor, str] = {parameter: name for name, parameter in learner.method.named_parameters()}
        self.parameters = {names.get(each, str(number)): each for number, each in enumerate(phase.parameters)}
        self.optimizer = Adam(
            self.parameters, phase.weight_decay, learner.moments if phase.keep_optimizer else {}
        )
        self.means: list[float] = []
        """Each epoch's mean loss."""

    def finish(self) -> list[float]:
        for epoch, mean in enumerate(self.means):
            if not math.isfinite(mean):
                raise DivergedError(f"the loss was {mean} in epoch {epoch} of task {self.learner.done}")
        self.learner.method.zero_grad()
        if self.phase.keep_optimizer:
            self.learner.moments.update(self.optimizer.moments)
        return self.means


Report = Callable[[Learner, list[float]], bool]
"""It gets the learner and each epoch's mean loss after each task, and returns false to stop."""


def phases(stream: Stream, learner: Learner, report: Report) -> Iterator[Training]:
    """Go through the tasks that `learner` has not finished. Carry out each phase before asking for the next."""
    method = learner.method
    for index in range(learner.done, stream.plan.steps):
        torch.manual_seed(derive_seed(learner.seed, "torch", index))
        task = stream.task(index, learner.seed)
        stream.prefetch(index + 1)
        method.grow(stream.vocabulary(index))
        method.to(stream.device).eval()
        losses = []
        for number, phase in enumerate(method.begin_task(task)):
            yield (training := Training(learner, phase, random_stream(learner.seed, "phase", index, number)))
            losses += training.finish()
        with torch.no_grad():
            method.end_task(task)
        learner.done = index + 1
        if not report(learner, losses):
            break


def run_tasks(
    stream: Stream,
    load: Callable[[], Learner],
    report: Report,
    team: Team = Team(),  # noqa: B008 (frozen)
    precision: str = "float32",
) -> Learner:
    """Train what `load` gives, alone."""
    learner = load()
    for training in phases(stream, learner, report):
        train_alone(training, team, precision)
    return learner


def train_alone(training: Training, team: Team, precision: str) -> None:
    method, phase, rng = training.learner.method, training.phase, training.rng
    parameters = list(training.parameters.values())
    for epoch in range(phase.epochs):
        losses = []
        for samples in phase.batches(rng):
            if not method.training:
                method.train()
            losses.append(backpropagate(phase, parameters, samples, rng, team, precision))
            update([(training.optimizer, learning_rate(phase, epoch))])
            if phase.after_step:
                phase.after_step()
        method.eval()
        training.means.append(torch.stack(losses).mean().item() if losses else 0.0)
        if not math.isfinite(training.means[-1]) or (phase.stop and team.agree(phase.stop(epoch + 1))):
            break


def backpropagate(
    phase: Phase,
    parameters: list[torch.nn.Parameter],
    samples: Samples,
    rng: np.random.Generator,
    team: Team,
    precision: str = "float32",
) -> Tensor:
    """Leave the gradient of the whole batch's loss on `parameters`, on every worker, and return that loss."""
    device, rows = samples.source.device, team.rows(len(samples))
    views = draw_views(samples, rng)
    labels, tasks = upload(np.stack([samples.labels, samples.tasks]), device)
    step = Step(
        inputs=samples[rows].inputs(views[rows]),
        samples=samples,
        labels=labels,
        tasks=tasks,
        gather=partial(team.gather, total=len(samples)),
        local=team.local,
        rng=rng,
    )
    for parameter in parameters:
        parameter.grad = None
    with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
        loss = phase.loss(step)
    loss.backward(inputs=parameters)
    team.average_gradients(parameters)
    return loss.detach().float()


def draw_views(samples: Samples, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**31, size=len(samples))
