"""Losses that shape concepts. The CEM paper lacks them, and each has the weight 0 by default."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize


def tied_errors(concepts: Tensor, tasks: Tensor, labels: Tensor) -> Tensor:
    """[n] The BCE between concept t of logits [n, C] and the label of a sample of task t.

    Tasks from C on have no concept of their own, and give 0: sharing one would ask it to mean two things.
    """
    count = concepts.shape[1]
    of_its_task = concepts.gather(1, tasks.clamp(max=count - 1)[:, None]).squeeze(1)
    return binary_cross_entropy_with_logits(of_its_task, labels.float(), reduction="none") * (tasks < count)


def supervised_loss(concepts: Tensor, true: Tensor) -> Tensor:
    """The BCE between logits [n, C] and 0/1 concepts [n, R], over the first min(C, R) of both. -1 adds nothing."""
    count = min(concepts.shape[1], true.shape[1])
    labels = true[:, :count].to(concepts)
    return binary_cross_entropy_with_logits(
        concepts[:, :count], labels.clamp(min=0), (labels >= 0).to(labels)
    )


def indecision(on: Tensor) -> Tensor:
    """1 when all probabilities are 0.5, and 0 when all are 0 or 1."""
    return (4 * on * (1 - on)).mean()


def redundancy(concepts: Tensor) -> Tensor:
    """The mean squared correlation between different columns of [n, C]."""
    count, units = concepts.shape[1], normalize(concepts - concepts.mean(0), dim=0)
    return torch.triu(units.T @ units, diagonal=1).square().sum() / max(1, count * (count - 1) // 2)
