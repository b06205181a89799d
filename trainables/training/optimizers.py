"""How a phase turns gradients into updates."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trainables.method import Phase

Moments = dict[str, dict[str, Tensor]]
"""An optimiser's state, by the parameter's name."""


class Adam:
    """torch's fused kernel. Its optimiser classes would import the compiler, which costs each worker seconds."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], weight_decay: float, kept: Moments) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.moments: Moments = {
            name: {key: value.to(parameter.device) for key, value in kept[name].items()}
            for name, parameter in parameters.items()
            if name in kept and kept[name]["exp_avg"].shape == parameter.shape
        }

    @torch.no_grad()
    def step(self, lr: float) -> None:
        moved = {name: (each, each.grad) for name, each in self.parameters.items() if each.grad is not None}
        for name in moved.keys() - self.moments.keys():
            parameter = self.parameters[name]
            averages = {key: torch.zeros_like(parameter) for key in ("exp_avg", "exp_avg_sq")}
            self.moments[name] = {"step": torch.zeros((), device=parameter.device), **averages}
        means, squares, steps = (
            [self.moments[name][key] for name in moved] for key in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(
            [parameter for parameter, _ in moved.values()],
            [gradient for _, gradient in moved.values()],
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


def learning_rate(phase: Phase, epoch: int) -> float:
    """Cosine decay from `lr` in the first epoch to `final_lr` in the last."""
    if phase.final_lr is None or phase.epochs == 1:
        return phase.lr
    cosine = math.cos(math.pi * epoch / (phase.epochs - 1))
    return phase.final_lr + (phase.lr - phase.final_lr) * (1 + cosine) / 2
