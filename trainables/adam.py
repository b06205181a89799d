"""Adam, through torch's fused kernel."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

Moments = dict[str, Tensor]
"""`step`, `exp_avg` and `exp_avg_sq`, as `torch.optim.Adam` names them."""


class Adam:
    """What `torch.optim.Adam(fused=True)` computes.

    That class imports torch's compiler, which costs each worker more time than a small trial takes.
    """

    def __init__(self, parameters: Sequence[nn.Parameter], weight_decay: float) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.state: dict[Tensor, Moments] = {}

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Update the parameters that have a gradient."""
        moving: list[Tensor] = [parameter for parameter in self.parameters if parameter.grad is not None]
        for parameter in moving:
            if parameter not in self.state:
                self.state[parameter] = {
                    "step": torch.zeros((), device=parameter.device),
                    "exp_avg": torch.zeros_like(parameter),
                    "exp_avg_sq": torch.zeros_like(parameter),
                }
        if not moving:
            return
        steps, means, squares = (
            [self.state[p][key] for p in moving] for key in ("step", "exp_avg", "exp_avg_sq")
        )
        torch._foreach_add_(steps, 1)
        gradients = [parameter.grad for parameter in moving if parameter.grad is not None]
        torch._fused_adam_(
            moving,
            gradients,
            means,
            squares,
            [],
            steps,
            lr=lr,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
