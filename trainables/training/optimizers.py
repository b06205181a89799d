"""How a phase turns gradients into updates."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trainables.method import Phase

Moments = dict[str, dict[str, Tensor]]
"""An optimiser's state, by the parameter's name."""
_SETTINGS = {"fused": True, "amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "maximize": False}


class Adam:
    """torch's fused kernel. Its optimiser classes would import the compiler, which costs each worker seconds."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], weight_decay: float, kept: Moments) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.moments: Moments = {
            name: {key: value.to(parameter.device) for key, value in kept[name].items()}
            for name, parameter in parameters.items()
            if name in kept and kept[name]["exp_avg"].shape == parameter.shape
        }

    def moved(self) -> Iterator[tuple[Tensor, ...]]:
        """Each parameter that has a gradient, with that and its state."""
        for name, parameter in self.parameters.items():
            if parameter.grad is None:
                continue
            if name not in self.moments:
                averages = {key: torch.zeros_like(parameter) for key in ("exp_avg", "exp_avg_sq")}
                self.moments[name] = {"step": torch.zeros((), device=parameter.device), **averages}
            state = self.moments[name]
            yield parameter, parameter.grad, state["exp_avg"], state["exp_avg_sq"], state["step"]


@torch.no_grad()
def update(rates: Iterable[tuple[Adam, float]]) -> None:
    """A step of each optimiser at its learning rate. Those with equal settings share one call of the kernel."""
    groups: dict[tuple[float, float], list[tuple[Tensor, ...]]] = defaultdict(list)
    for optimizer, lr in rates:
        for tensors in optimizer.moved():
            groups[lr, optimizer.weight_decay].append(tensors)
    for (lr, decay), group in groups.items():
        parameters, gradients, means, squares, steps = map(list, zip(*group, strict=True))
        settings: dict[str, Any] = {**_SETTINGS, "lr": lr, "weight_decay": decay}
        adam(parameters, gradients, means, squares, [], steps, **settings)


def learning_rate(phase: Phase, epoch: int) -> float:
    """Cosine decay from `lr` in the first epoch to `final_lr` in the last."""
    if phase.final_lr is None or phase.epochs == 1:
        return phase.lr
    cosine = math.cos(math.pi * epoch / (phase.epochs - 1))
    return phase.final_lr + (phase.lr - phase.final_lr) * (1 + cosine) / 2
