"""Many runs as one. Their weights lie side by side, and `torch.vmap` maps one run's loss over them.

Each run keeps its own random streams, optimiser and state. The runs of a stack read the same training data.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from trainables.parts.stackable import StackablePhase
from trainables.samples import Inputs, Samples, upload
from trainables.training.loop import Training, backpropagate, draw_variants, train_alone
from trainables.training.optimizers import Adam, update
from trainables.training.worker_group import WorkerGroup

Terms = dict[str, Tensor]
"""The named terms of a loss. In a stack, each is [runs]."""


def run_together(runs: Sequence[Iterator[Training]], precision: str = "float32") -> None:
    """Carry out the phases of `runs`. Those that were resumed at an earlier task catch up first."""
    waiting = {run: training for run in runs if (training := next(run, None))}
    while waiting:
        earliest = min(waiting.values(), key=lambda training: training.learner.done)
        form = _form(earliest)
        alike = {run: training for run, training in waiting.items() if _form(training) == form}
        if len(alike) == 1:
            train_alone(earliest, WorkerGroup(), precision)
        else:
            _Stack(list(alike.values()), precision).train()
        for run in alike:
            if training := next(run, None):
                waiting[run] = training
            else:
                del waiting[run]


def _form(training: Training) -> object:
    if not isinstance(phase := training.phase, StackablePhase):
        return training
    shapes = [(name, tensor.shape) for name, tensor in _state(training.learner.method).items()]
    return training.learner.done, phase.form, phase.epochs, shapes, phase.refresh and len(phase.refresh[1])


def _state(module: nn.Module) -> dict[str, Tensor]:
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


class _Calling(nn.Module):
    """`functional_call` calls a module, and a phase's functions are not its `forward`."""

    def __init__(self, method: nn.Module) -> None:
        super().__init__()
        self.method = method

    def forward(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return function(*arguments)


class _Stack:
    """While it trains, each run's parameters are views of the stack's."""

    def __init__(self, trainings: Sequence[Training], precision: str) -> None:
        self.trainings, self.precision = trainings, precision
        self.phases = [cast(StackablePhase, training.phase) for training in trainings]
        self.calling = _Calling(trainings[0].learner.method)
        states = [_state(training.learner.method) for training in trainings]
        with torch.no_grad():
            self.state = {name: torch.stack([state[name] for state in states]) for name in states[0]}
        self.trained = {name: self.state[name] for name in trainings[0].parameters}
        for name, stacked in self.trained.items():
            for training, of_run in zip(trainings, stacked.unbind(), strict=True):
                training.parameters[name].data = of_run
            stacked.requires_grad_()
        self.constants = {
            name: (
                pad_sequence([p.constants[name] for p in self.phases], batch_first=True)
                if first.ndim
                else torch.stack([p.constants[name] for p in self.phases])
            )
            for name, first in self.phases[0].constants.items()
        }

    def train(self) -> None:
        for epoch in range(self.phases[0].epochs):
            self.refresh()
            epochs = [phase.draw(each.rng) for phase, each in zip(self.phases, self.trainings, strict=True)]
            steps = []
            for batches in zip(*epochs, strict=True):
                steps.append(self.backpropagate(batches))
                update((cast(Adam, each.optimizer) for each in self.trainings), epoch)
            self.record(steps)
        for training in self.trainings:
            for parameter in training.parameters.values():
                parameter.data = parameter.data.clone()

    @torch.no_grad()
    def refresh(self) -> None:
        if refreshes := [phase.refresh for phase in self.phases if phase.refresh]:
            name, _, compute = refreshes[0]
            self.state[name] = self.map(compute, _inputs([samples for _, samples, _ in refreshes]))
            for training, of_run in zip(self.trainings, self.state[name].unbind(), strict=True):
                setattr(training.learner.method, name, of_run)

    def record(self, steps: Sequence[Terms]) -> None:
        """An epoch's mean loss, and that of each term."""
        losses = torch.stack([reduce(torch.add, terms.values()) for terms in steps]).mean(0).tolist()
        names = dict.fromkeys(name for terms in steps for name in terms)
        means = {
            name: torch.stack([terms[name] for terms in steps if name in terms]).mean(0).tolist()
            for name in names
        }
        for run, training in enumerate(self.trainings):
            training.means.append(losses[run])
            training.terms.append({name: by_run[run] for name, by_run in means.items()})

    def backpropagate(self, batches: Sequence[Samples]) -> Terms:
        """Batches of unequal size cannot be stacked, so each run then takes its own."""
        runs = list(zip(self.trainings, self.phases, batches, strict=True))
        if len(set(map(len, batches))) > 1:
            return _stacked([self.backpropagate_alone(*run) for run in runs])
        inputs = _inputs(batches, np.concatenate([draw_variants(batch, t.rng) for t, _, batch in runs]))
        annotations, layouts = zip(*(phase.annotate(batch, t.rng) for t, phase, batch in runs), strict=True)
        (layout,), device, phase = set(layouts), batches[0].source.device, self.phases[0]

        def loss(
            inputs: Inputs, annotations: Tensor, constants: Mapping[str, Tensor]
        ) -> Mapping[str, Tensor]:
            return phase.terms(phase.forward(inputs, None), annotations, layout, constants)

        with torch.autocast(device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            terms = self.map(loss, inputs, upload(np.stack(annotations), device), self.constants)
        gradients = torch.autograd.grad(reduce(torch.add, terms.values()).sum(), list(self.trained.values()))
        for name, gradient in zip(self.trained, gradients, strict=True):
            for training, of_run in zip(self.trainings, gradient.contiguous().unbind(), strict=True):
                training.parameters[name].grad = of_run
        return {name: term.detach().float() for name, term in terms.items()}

    def backpropagate_alone(self, training: Training, phase: StackablePhase, batch: Samples) -> Terms:
        terms: Terms = {}
        parameters = list(training.parameters.values())
        backpropagate(phase, parameters, batch, training.rng, WorkerGroup(), self.precision, terms)
        return terms

    def map(self, function: Callable[..., Any], *arguments: Any) -> Any:
        def one_run(state: dict[str, Tensor], *of_run: Any) -> Any:
            state = {f"method.{name}": tensor for name, tensor in state.items()}
            return torch.func.functional_call(self.calling, state, (function, *of_run))

        return torch.vmap(one_run)(self.state, *arguments)


def _stacked(by_run: Sequence[Terms]) -> Terms:
    """A run that lacks a term has 0 for it."""
    nothing = torch.zeros_like(next(iter(by_run[0].values())))
    names = dict.fromkeys(name for terms in by_run for name in terms)
    return {name: torch.stack([terms.get(name, nothing) for terms in by_run]) for name in names}


def _inputs(batches: Sequence[Samples], variants: np.ndarray | None = None) -> Inputs:
    """[runs, n, ...] In one read."""
    for batch in batches:
        batch.source.read.update(batch.ids.tolist())
    source, ids = batches[0].source, np.concatenate([batch.ids for batch in batches])
    return {
        kind: source.load(kind, ids, variants).float().unflatten(0, (len(batches), -1))
        for kind in source.shapes
    }
