"""The one task loop. A Tune actor, a Ray Train worker and a unit test all run it."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed, random_stream
from trainables.method import Method
from trainables.samples import Samples, upload
from trainables.task import Phase, Step, Task
from trainables.training.adaptation import Prototypes
from trainables.training.arrival import in_steps
from trainables.training.optimizers import Adam, Moments, Recipe
from trainables.training.stream import Stream
from trainables.training.worker_group import ALONE, WorkerGroup

VERSION = 1
"""Part of every run's key. Raise it when the loop, the stream or the worker group gives other numbers."""
WITHOUT_GRADIENTS = "Remove `backbone.tune`, or add `backbone.tune_tasks: 1`."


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
    """The optimiser's state by parameter name, from the phases that keep it."""
    terms: dict[str, list[float | None]] = field(default_factory=dict)
    """The last task's named terms of the loss: each one's mean in each epoch, or None in a phase without it."""
    careful: bool = False
    """Check every step's terms, gradients and weights, which is slow, and stop at the first that is not finite."""


class Training:
    """One phase of one run, for `train_alone` or a stack to carry out."""

    def __init__(self, learner: Learner, phase: Phase, rng: np.random.Generator, stream: Stream) -> None:
        self.learner, self.phase, self.rng = learner, phase, rng
        self.where = stream.plan.scenario.named(learner.done)
        names: dict[Tensor, str] = {parameter: name for name, parameter in learner.method.named_parameters()}
        self.parameters = {names.get(each, str(number)): each for number, each in enumerate(phase.parameters)}
        shares = {}
        if tail := stream.tuning:
            self.parameters |= (tuned := {f"(backbone) {name}": each for name, each in tail.tuned.items()})
            shares = dict.fromkeys(tuned, tail.spec.tune_rate)
        kind = Recipe if phase.optimizer or phase.scheduler else Adam
        self.optimizer = kind(phase, self.parameters, shares, learner.moments if phase.keep_optimizer else {})
        self.means: list[float] = []
        """Each epoch's mean loss."""
        self.terms: list[dict[str, float]] = []

    def finish(self) -> list[float]:
        for epoch, mean in enumerate(self.means, 1):
            if not math.isfinite(mean):
                raise DivergedError(f"the loss was {mean} in epoch {epoch} of {self.where}")
        for parameter in self.parameters.values():
            parameter.grad = None
        if self.phase.keep_optimizer:
            self.learner.moments.update(self.optimizer.moments)
        return self.means


Report = Callable[[Learner, list[float]], bool]
"""It gets the learner and each epoch's mean loss after each task, and returns false to stop."""
_Epochs = Generator[Training, None, tuple[list[float], list[dict[str, float]]]]
"""It yields the phases of one task, and returns each epoch's mean loss and terms."""


def phases(stream: Stream, learner: Learner, report: Report) -> Iterator[Training]:
    """Go through the tasks that `learner` has not finished. Carry out each phase before asking for the next."""
    method = learner.method
    if not learner.done:
        yield from _adapt_backbone(stream, learner)
    for index in range(learner.done, stream.plan.steps):
        torch.manual_seed(derive_seed(learner.seed, "torch", index))
        task = stream.task(index, learner.seed)
        stream.prefetch(index + 1)
        method.grow(stream.vocabulary(index))
        method.to(stream.device).eval()
        if stream.tuning:
            stream.tuning.begin_task()
        losses, terms = yield from (_learn_in_one_pass if stream.plan.one_pass else _learn)(
            stream, learner, task
        )
        names = dict.fromkeys(name for epoch in terms for name in epoch)
        learner.terms = {name: [epoch.get(name) for epoch in terms] for name in names}
        learner.done = index + 1
        if not report(learner, losses):
            break


def _adapt_backbone(stream: Stream, learner: Learner) -> Iterator[Training]:
    if stream.tail and stream.tail.spec.tune_tasks:
        head = Prototypes(stream, stream.task(0, learner.seed).train)
        adapting, rng = replace(learner, method=head), random_stream(learner.seed, "adaptation")
        yield (training := Training(adapting, head.phase(stream.tail.spec), rng, stream))
        training.finish()
        stream.freeze_if_adapted()


def _learn(stream: Stream, learner: Learner, task: Task) -> _Epochs:
    method, losses, terms = learner.method, [], []
    for number, phase in enumerate(method.begin_task(task)):
        rng = random_stream(learner.seed, "phase", task.index, number, *filter(None, [task.part]))
        if stream.plan.one_pass:
            phase = replace(phase, epochs=1, keep_optimizer=True)
        yield (training := Training(learner, phase, rng, stream))
        losses += training.finish()
        terms += training.terms
    if stream.tuning and not losses:
        raise UserError(f"{type(method).__name__} trains nothing by gradient. {WITHOUT_GRADIENTS}")
    with torch.no_grad():
        method.end_task(task)
    return losses, terms


def _learn_in_one_pass(stream: Stream, learner: Learner, task: Task) -> _Epochs:
    """Each small step is learned as a task is, for one epoch. Together they count as one epoch."""
    losses, terms = [], defaultdict(list)
    for part in in_steps(task, stream.plan.one_pass or len(task.train)):
        of_part, by_epoch = yield from _learn(stream, learner, part)
        losses += of_part
        for name, value in (item for epoch in by_epoch for item in epoch.items()):
            terms[name].append(value)
    return (
        ([fmean(losses)], [{name: fmean(values) for name, values in terms.items()}]) if losses else ([], [])
    )


def run_tasks(
    stream: Stream,
    load: Callable[[], Learner],
    report: Report,
    worker_group: WorkerGroup = ALONE,
    precision: str = "float32",
) -> Learner:
    """Train what `load` gives, alone."""
    learner = load()
    for training in phases(stream, learner, report):
        train_alone(training, worker_group, precision)
    return learner


def train_alone(training: Training, worker_group: WorkerGroup, precision: str) -> None:
    learner, phase, rng = training.learner, training.phase, training.rng
    method, parameters = learner.method, list(training.parameters.values())
    losses: list[Tensor] = []
    terms: dict[str, list[Tensor]] = {}

    def gradient(samples: Samples, where: str) -> Tensor:
        named: dict[str, Tensor] = {}
        method = learner.method  # noqa: F841 (for a debugger)
        losses.append(loss := backpropagate(phase, parameters, samples, rng, worker_group, precision, named))
        for name, term in named.items():
            terms.setdefault(name, []).append(term)
        if learner.careful:
            gradients = {name: each.grad for name, each in training.parameters.items()}
            fault = _fault("the term {!r} of the loss", named) or _fault("the loss", {"": loss})
            if fault := fault or _fault("the gradient of {}", gradients):
                raise DivergedError(
                    f"{fault} at {where}"
                )  # In pdb: `method`, `samples`, `named` and `gradients`.
        return loss

    for epoch in range(phase.epochs):
        losses.clear()
        terms.clear()
        for step, samples in enumerate(phase.batches(rng), 1):
            if not method.training:
                method.train()
            where = f"step {step} of epoch {epoch + 1} of {training.where}"
            training.optimizer.step(partial(gradient, samples, where), epoch)
            if phase.after_step:
                phase.after_step()
            if learner.careful and (fault := _fault("the updated weight {}", training.parameters)):
                raise DivergedError(f"{fault} at {where}")
        method.eval()
        training.means.append(torch.stack(losses).mean().item() if losses else 0.0)
        training.terms.append({name: torch.stack(values).mean().item() for name, values in terms.items()})
        if not math.isfinite(training.means[-1]) or (
            phase.stop and worker_group.agree(phase.stop(epoch + 1))
        ):
            break
        training.optimizer.end_epoch(training.means[-1])


def _fault(what: str, tensors: Mapping[str, Tensor | None]) -> str | None:
    for name, tensor in tensors.items():
        if tensor is not None and not (is_finite := tensor.isfinite()).all():
            return f"{what.format(name)} was {tensor[~is_finite][0].item()}"
    return None


def backpropagate(
    phase: Phase,
    parameters: list[torch.nn.Parameter],
    samples: Samples,
    rng: np.random.Generator,
    worker_group: WorkerGroup,
    precision: str = "float32",
    terms: dict[str, Tensor] | None = None,
) -> Tensor:
    """Leave the gradient of the whole batch's loss on `parameters`, on every worker, and return that loss.

    Its named terms go into `terms`.
    """
    device, rows = samples.source.device, worker_group.rows(len(samples))
    variants = draw_variants(samples, rng)
    labels, tasks = upload(np.stack([samples.labels, samples.tasks]), device)
    for parameter in parameters:
        parameter.grad = None
    with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
        step = Step(
            inputs=samples[rows].inputs(variants[rows], trained=True),
            samples=samples,
            labels=labels,
            tasks=tasks,
            gather=partial(worker_group.gather, total=len(samples)),
            local=worker_group.local,
            rng=rng,
            frozen_inputs=partial(samples[rows].frozen_inputs, variants[rows]),
        )
        loss = phase.loss(step)
    if isinstance(loss, Mapping):
        if terms is not None:
            terms.update({str(name): term.detach().float().reshape(()) for name, term in loss.items()})
        loss = reduce(torch.add, loss.values())
    loss.backward(inputs=parameters)
    worker_group.average_gradients(parameters)
    return loss.detach().float()


def draw_variants(samples: Samples, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**31, size=len(samples))
