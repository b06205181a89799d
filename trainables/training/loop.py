"""The one task loop. A Tune actor, a Ray Train worker and a unit test all run it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from datagen.keys import derive_seed, random_stream
from trainables.method import Method, Phase, Step
from trainables.samples import Samples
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
    moments: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    """Adam's state by parameter name, from the phases that keep it."""


def run_tasks(
    stream: Stream,
    load: Callable[[], Learner],
    report: Callable[[Learner, list[float]], bool],
    team: Team = Team(),  # noqa: B008 (frozen)
    precision: str = "float32",
) -> Learner:
    """Train what `load` gives on the tasks that it has not finished.

    After each task, `report` gets the learner and each epoch's mean loss. It returns false to stop.
    """
    learner = load()
    method = learner.method
    for index in range(learner.done, stream.plan.steps):
        torch.manual_seed(derive_seed(learner.seed, "torch", index))
        task = stream.task(index, learner.seed)
        method.grow(stream.vocabulary(index))
        method.to(stream.device).eval()
        losses = []
        for number, phase in enumerate(method.begin_task(task)):
            rng = random_stream(learner.seed, "phase", index, number)
            losses += _run_phase(learner, phase, rng, team, precision)
        with torch.no_grad():
            method.end_task(task)
        learner.done = index + 1
        if not report(learner, losses):
            break
    return learner


def _run_phase(
    learner: Learner, phase: Phase, rng: np.random.Generator, team: Team, precision: str
) -> list[float]:
    method, parameters = learner.method, list(phase.parameters)
    names: dict[Tensor, str] = {parameter: name for name, parameter in method.named_parameters()}
    optimizer = torch.optim.Adam(parameters, phase.lr, weight_decay=phase.weight_decay, fused=True)
    for parameter in parameters if phase.keep_optimizer else []:
        moments = learner.moments.get(names[parameter])
        if moments and moments["exp_avg"].shape == parameter.shape:
            optimizer.state[parameter] = {key: value.to(parameter.device) for key, value in moments.items()}
    means = []
    for epoch in range(phase.epochs):
        optimizer.param_groups[0]["lr"], losses = learning_rate(phase, epoch), []
        for samples in phase.batches(rng):
            if not method.training:
                method.train()
            losses.append(backpropagate(phase, parameters, samples, rng, team, precision))
            optimizer.step()
            if phase.after_step:
                phase.after_step()
        method.eval()
        means.append(torch.stack(losses).mean().item() if losses else 0.0)
        if not math.isfinite(means[-1]):
            raise DivergedError(f"the loss was {means[-1]} in epoch {epoch} of task {learner.done}")
        if phase.stop and team.agree(phase.stop(epoch + 1)):
            break
    method.zero_grad()
    if phase.keep_optimizer:
        learner.moments.update({names[parameter]: state for parameter, state in optimizer.state.items()})
    return means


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
    views = rng.integers(2**31, size=len(samples))
    step = Step(
        inputs=samples[rows].inputs(views[rows]),
        samples=samples,
        labels=torch.from_numpy(samples.labels).to(device),
        tasks=torch.from_numpy(samples.tasks).to(device),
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


def learning_rate(phase: Phase, epoch: int) -> float:
    """Cosine decay from `lr` in the first epoch to `final_lr` in the last."""
    if phase.final_lr is None or phase.epochs == 1:
        return phase.lr
    cosine = math.cos(math.pi * epoch / (phase.epochs - 1))
    return phase.final_lr + (phase.lr - phase.final_lr) * (1 + cosine) / 2
