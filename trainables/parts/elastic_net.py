"""A sparse class layer: softmax regression with an elastic net, by accelerated proximal descent (FISTA)."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad, softshrink

from trainables.method import MethodConfig

_GROWTH = 1.1
"""The most by which one step may be longer than the last."""


class ElasticNet(MethodConfig):
    penalty: float = Field(7e-4, ge=0, description="The weight of the class layer's penalty.")
    l1_share: float = Field(0.99, ge=0, le=1, description="The share of it that is L1. The rest is L2.")
    iterations: int = Field(500, ge=1, description="Full-batch steps of its solver.")


def minimise(
    gradient: Callable[[Tensor, Tensor], Tensor], gram: Tensor, start: Tensor, net: ElasticNet
) -> tuple[Tensor, Tensor]:
    """The weight [K, C] and bias [K] that minimise mean cross-entropy + l1 |W|₁ + l2 |W|² / 2.

    `gradient` gives that of the mean cross-entropy at a weight and a bias. In it, and in `start`, the last of
    the C + 1 columns is the bias. `gram` [C, C] is the covariance of the inputs, which must be centred.

    The step that is always safe is hundreds of times too short near the minimum, and would leave the layer dense.
    So the step follows the curvature that the last move met (Malitsky and Mishchenko 2020), and the momentum starts
    again when it points uphill (O'Donoghue and Candès 2015).
    """
    l1, l2 = net.penalty * net.l1_share, net.penalty * (1 - net.l1_share)
    # The curvature of softmax is at most 1/2, and the bias is a feature of variance 1.
    rate = safe_rate = 1 / (max(torch.linalg.eigvalsh(gram)[-1].item(), 1.0) / 2 + l2)

    def smooth_gradient(point: Tensor) -> Tensor:
        weight, bias = point[:, :-1], point[:, -1]
        return gradient(weight, bias) + pad(l2 * weight, (0, 1))

    solution, ahead, slope, streak = start, start, smooth_gradient(start), 0
    for _ in range(net.iterations):
        previous, solution = solution, ahead - rate * slope
        solution[:, :-1] = softshrink(solution[:, :-1], rate * l1)
        streak = 0 if ((ahead - solution) * (solution - previous)).sum() > 0 else streak + 1
        behind, ahead = ahead, solution + streak / (streak + 3) * (solution - previous)
        slope_behind, slope = slope, smooth_gradient(ahead)
        if bend := (slope - slope_behind).norm().item():
            rate = max(safe_rate, min(_GROWTH * rate, (ahead - behind).norm().item() / bend / 2))
    return solution[:, :-1].clone(), solution[:, -1].clone()
