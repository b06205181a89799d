"""Multinomial logistic regression with an elastic-net penalty, by accelerated proximal gradient (FISTA)."""

import torch
from torch import Tensor
from torch.nn.functional import linear, one_hot, softshrink

from trainables.parts.disk_rows import DiskRows


def fit_elastic_net(
    features: DiskRows, labels: Tensor, classes: int, l1: float, l2: float, iterations: int
) -> tuple[Tensor, Tensor]:
    """The weight [K, C] and bias [K] that minimise mean cross-entropy + l1 |W|₁ + l2 |W|² / 2.

    `features` [n, C] must be centred. They are read in slices, once in each iteration.
    """
    gram = torch.zeros(features.columns, features.columns, device=features.device)
    for rows in features.slices():
        gram += features[rows].T @ features[rows] / len(features)
    # The curvature of softmax is at most 1/2, and the bias is a feature of variance 1.
    rate = 1 / (max(torch.linalg.eigvalsh(gram)[-1].item(), 1.0) / 2 + l2)
    solution = ahead = gram.new_zeros(classes, features.columns + 1)  # The last column is the bias.
    for done in range(iterations):
        weight, bias = ahead[:, :-1], ahead[:, -1]
        gradient = torch.zeros_like(ahead)
        for rows in features.slices():
            values = features[rows]
            errors = linear(values, weight, bias).softmax(1) - one_hot(labels[rows], classes)
            gradient[:, :-1] += errors.T @ values
            gradient[:, -1] += errors.sum(0)
        previous, solution = solution, ahead - rate / len(features) * gradient
        solution[:, :-1] = softshrink(solution[:, :-1] - rate * l2 * weight, rate * l1)
        ahead = solution + done / (done + 3) * (solution - previous)
    return solution[:, :-1].clone(), solution[:, -1].clone()
