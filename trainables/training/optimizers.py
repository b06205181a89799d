"""How a phase turns gradients into updates."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trainables.task import Phase

Moments = dict[str, dict[str, Tensor]]
"""An optimiser's state, by the parameter's name."""
Parameters = Mapping[str, nn.Parameter]
_LAYOUT = "layout"
_SETTINGS = {"fused": True, "amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "maximize": False}


class Adam:
    """torch's fused kernel. Its optimiser classes would import the compiler, which costs each worker seconds.

    `shares` gives some parameters a share of the phase's learning rate.
    """

    def __init__(
        self, phase: Phase, parameters: Parameters, shares: Mapping[str, float], kept: Moments
    ) -> None:
        self.phase, self.parameters, self.shares = phase, parameters, shares
        self.moments: Moments = {
            name: {key: value.to(parameter.device) for key, value in kept[name].items()}
            for name, parameter in parameters.items()
            if "exp_avg" in kept.get(name, ()) and kept[name]["exp_avg"].shape == parameter.shape
        }

    def step(self, backpropagate: Callable[[], Tensor], epoch: int) -> None:
        backpropagate()
        update([self], epoch)

    def end_epoch(self, loss: float) -> None:
        pass

    def moved(self) -> Iterator[tuple[float, tuple[Tensor, ...]]]:
        """Each parameter that has a gradient: its share of the rate, and it with that gradient and its state."""
        for name, parameter in self.parameters.items():
            if parameter.grad is None:
                continue
            if name not in self.moments:
                averages = {key: torch.zeros_like(parameter) for key in ("exp_avg", "exp_avg_sq")}
                self.moments[name] = {"step": torch.zeros((), device=parameter.device), **averages}
            state = self.moments[name]
            tensors = parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"], state["step"]
            yield self.shares.get(name, 1), tensors


@torch.no_grad()
def update(optimizers: Iterable[Adam], epoch: int) -> None:
    """A step of each optimiser at its learning rate. Those with equal settings share one call of the kernel."""
    groups: dict[tuple[float, float], list[tuple[Tensor, ...]]] = defaultdict(list)
    for optimizer in optimizers:
        rate = learning_rate(optimizer.phase, epoch)
        for share, tensors in optimizer.moved():
            groups[rate * share, optimizer.phase.weight_decay].append(tensors)
    for (lr, decay), group in groups.items():
        parameters, gradients, means, squares, steps = map(list, zip(*group, strict=True))
        settings: dict[str, Any] = {**_SETTINGS, "lr": lr, "weight_decay": decay}
        adam(parameters, gradients, means, squares, [], steps, **settings)


class Recipe:
    """A phase's own torch optimiser or scheduler, with the members of `Adam` that the loop uses."""

    def __init__(
        self, phase: Phase, parameters: Parameters, shares: Mapping[str, float], kept: Moments
    ) -> None:
        self.phase, self.parameters = phase, parameters
        by_share: dict[float, list[nn.Parameter]] = defaultdict(list)
        for name, parameter in parameters.items():
            by_share[shares.get(name, 1)].append(parameter)
        groups = [{"params": members, "lr": phase.lr * share} for share, members in by_share.items()]
        make = phase.optimizer or partial(torch.optim.Adam, weight_decay=phase.weight_decay)
        self.optimizer = make(groups if shares else list(parameters.values()), phase.lr)
        self.rates = [group["lr"] for group in self.optimizer.param_groups]
        self.scheduler = phase.scheduler and phase.scheduler(self.optimizer)
        for name, parameter in parameters.items():
            if _LAYOUT in kept.get(name, ()):
                form, state = _unpacked(kept[name], parameter.device)
                if form == self._form(parameter):
                    self.optimizer.state[parameter] = state

    def _form(self, parameter: Tensor) -> list[Any]:
        return [type(self.optimizer).__name__, *parameter.shape]

    @property
    def moments(self) -> Moments:
        states = ((name, each, self.optimizer.state.get(each)) for name, each in self.parameters.items())
        return {name: _packed([self._form(each), state]) for name, each, state in states if state}

    def step(self, backpropagate: Callable[[], Tensor], epoch: int) -> None:
        if self.phase.final_lr is not None:
            for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
                group["lr"] = rate * learning_rate(self.phase, epoch) / self.phase.lr
        loss = self.optimizer.step(backpropagate)  # L-BFGS calls it several times.
        if self.phase.schedule == "step":
            self._schedule(loss)

    def end_epoch(self, loss: float) -> None:
        if self.phase.schedule == "epoch":
            self._schedule(loss)

    def _schedule(self, loss: Tensor | float) -> None:
        if isinstance(self.scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
            self.scheduler.step(float(loss))
        elif self.scheduler:
            self.scheduler.step()


def _packed(state: Any) -> dict[str, Tensor]:
    """Nested tensors and numbers as tensors alone, one of which is the JSON of their layout."""
    tensors: dict[str, Tensor] = {}

    def keep(tensor: Tensor) -> dict[str, str | bool]:
        tensors[key := str(len(tensors))] = tensor
        return {_LAYOUT: key, "on_cpu": tensor.is_cpu}

    layout = json.dumps(state, default=keep).encode()
    return {**tensors, _LAYOUT: torch.frombuffer(bytearray(layout), dtype=torch.uint8)}


def _unpacked(tensors: Mapping[str, Tensor], device: torch.device) -> Any:
    """A counter that torch kept on the CPU stays there."""

    def restore(node: dict[str, Any]) -> Any:
        if _LAYOUT not in node:
            return node
        tensor = tensors[node[_LAYOUT]]
        return tensor if node["on_cpu"] and not tensor.ndim else tensor.to(device)

    return json.loads(bytes(tensors[_LAYOUT].tolist()), object_hook=restore)


def learning_rate(phase: Phase, epoch: int) -> float:
    """Cosine decay from `lr` in the first epoch to `final_lr` in the last."""
    if phase.final_lr is None or phase.epochs == 1:
        return phase.lr
    cosine = math.cos(math.pi * epoch / (phase.epochs - 1))
    return phase.final_lr + (phase.lr - phase.final_lr) * (1 + cosine) / 2
