"""A sparse class layer: softmax regression with an elastic net, by accelerated proximal descent (FISTA)."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import softshrink

from trainables.method import MethodConfig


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
    """
    l1, l2 = net.penalty * net.l1_share, net.penalty * (1 - net.l1_share)
    # The curvature of softmax is at most 1/2, and the bias is a feature of variance 1.
    rate = 1 / (max(torch.linalg.eigvalsh(gram)[-1].item(), 1.0) / 2 + l2)
    solution = ahead = start
    for done in range(net.iterations):
        weight, bias = ahead[:, :-1], ahead[:, -1]
        previous, solution = solution, ahead - rate * gradient(weight, bias)
        solution[:, :-1] = softshrink(solution[:, :-1] - rate * l2 * weight, rate * l1)
        ahead = solution + done / (done + 3) * (solution - previous)
    return solution[:, :-1].clone(), solution[:, -1].clone()
