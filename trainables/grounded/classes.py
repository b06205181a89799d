"""The class layer: a few concepts of each class's own list, with weights that are never negative."""

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from torch import Tensor
from torch.nn.functional import one_hot

from trainables.parts.selection import select_greedily

_DECAY = 0.3
"""The pull toward zero, without which separable classes would have no best weights."""


def fit_classes(
    concepts: Tensor, labels: Tensor, table: Tensor, most: int | None, penalty: float
) -> tuple[Tensor, Tensor]:
    """The weight [K, C] and bias [K], from the logits `concepts` [n, C] of examples of the classes."""
    concepts = concepts.double()
    mean, spread = concepts.mean(0), concepts.std(0, correction=0) + 1e-6
    scores, members = (concepts - mean) / spread, one_hot(labels, len(table)).to(concepts)
    longest = int(table.sum(1).max())
    if most is None:
        listed, chosen = table.topk(longest)
        used = listed > 0
    else:
        chosen, used = select_greedily(scores.T @ scores, members.T @ scores, table > 0, min(most, longest))
    weights, bias = _softmax_regression(scores.T[chosen] * used[..., None], members.T, used, penalty)
    weight = torch.zeros_like(table, dtype=weights.dtype).scatter_add(1, chosen, weights * used) / spread
    return weight.float(), (bias - weight @ mean).float()


def _softmax_regression(
    scores: Tensor, members: Tensor, used: Tensor, penalty: float
) -> tuple[Tensor, Tensor]:
    """Each class has its own `scores` [K, k, n]. The penalty pulls its weights toward their mean."""
    device, (classes, width, count) = scores.device, scores.shape
    scores, members, mask = (
        torch.cat([scores, scores.new_ones(classes, 1, count)], 1).cpu(),
        members.cpu(),
        used.cpu(),
    )
    sizes = mask.sum(1, keepdim=True).clamp(min=1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.from_numpy(flat).view(classes, 1, width + 1)
        logs = (values @ scores)[:, 0].log_softmax(0)
        gradient = (scores @ (logs.exp() - members)[..., None])[..., 0] * classes / count
        weight = values[:, 0, :-1] * mask
        pull = (penalty * (weight - weight.sum(1, keepdim=True) / sizes) + _DECAY * weight) * mask
        gradient[:, :-1] += pull
        return float(
            (pull * weight).sum() / 2 - (logs * members).sum() * classes / count
        ), gradient.numpy().ravel()

    lowest = np.tile([*[0] * width, -np.inf], classes)
    options = {"maxiter": 300, "ftol": 1e-9, "gtol": 1e-4}
    found = minimize(
        loss, np.zeros(len(lowest)), jac=True, method="L-BFGS-B", bounds=Bounds(lowest), options=options
    )
    values = torch.from_numpy(found.x).view(classes, width + 1).to(device)
    return values[:, :-1], values[:, -1]
