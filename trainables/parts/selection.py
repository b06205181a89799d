"""Choosing a few inputs for each output, from second moments alone."""

import torch
from torch import Tensor


def select_greedily(gram: Tensor, covariances: Tensor, allowed: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Forward selection: each step adds the input that most lowers the squared error, with a positive weight.

    `gram` is [C, C], and `covariances` with the outputs and the mask `allowed` are [K, C]. It gives the chosen
    inputs [K, count], in order, and a mask that is false from where none was left that helps.
    """
    left, variances, free = covariances.clone(), gram.diagonal().repeat(len(allowed), 1), allowed.clone()
    floor, basis, chosen, found = 1e-9 * gram.diagonal(), gram.new_zeros(len(allowed), 0, len(gram)), [], []
    for _ in range(count):
        gains = torch.where(free & (variances > floor), left / variances.clamp(min=1e-300).sqrt(), 0)
        gain, best = gains.max(1, keepdim=True)
        helps = gain > 0
        earlier = (basis.gather(2, best[:, None].expand(-1, basis.shape[1], 1)) * basis).sum(1)
        column = torch.where(helps, (gram[best[:, 0]] - earlier) / variances.gather(1, best).sqrt(), 0)
        left, variances = left - gain * column, variances - column.square()
        basis, free = torch.cat([basis, column[:, None]], 1), free.scatter(1, best, False) & helps
        chosen.append(best)
        found.append(helps)
    return torch.cat(chosen, 1), torch.cat(found, 1)
