"""A linear map from a backbone's features into the space of an image-text teacher (Moayeri et al. 2023)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trainables.task import Task

PENALTY = 2.0
"""Of the ridge, as a multiple of the features' mean variance."""
DAMPING = 5.0
"""Added to each variance of the teacher's embeddings before they are whitened, as a multiple of their mean."""


class TeacherMap(nn.Module):
    """Ridge regression between unit vectors, from running sums over all the images that the teacher has seen."""

    only_for_learning = ("sums",)
    sums: Tensor
    """The sum of zzᵀ, where z joins an image's features [d], the teacher's embedding [e], and a 1."""
    weight: Tensor
    """[d, e]"""
    bias: Tensor
    from_texts: Tensor
    """[e, d] It takes a text to the direction among the features that tells it best.

    That is the map's transpose, after damping what all images vary in, which would otherwise outweigh the text.
    """

    def __init__(self, width: int, teacher_width: int) -> None:
        super().__init__()
        size = width + teacher_width + 1
        self.register_buffer("sums", torch.zeros(size, size, dtype=torch.float64))
        self.register_buffer("weight", torch.zeros(width, teacher_width))
        self.register_buffer("bias", torch.zeros(teacher_width))
        self.register_buffer("from_texts", torch.zeros(teacher_width, width))

    @torch.no_grad()
    def learn(self, task: Task) -> None:
        """Add the task's pairs. It reads no label. A task without any leaves the map as it is."""
        if not task.taught:
            return
        for chunk in task.taught.chunks():
            features, embeddings = (
                normalize(each.inputs()["pooled"], dim=1).double() for each in (task.recall(chunk.ids), chunk)
            )
            joined = torch.cat([features, embeddings, torch.ones_like(features[:, :1])], 1)
            self.sums += joined.T @ joined
        ours, theirs = slice(len(self.weight)), slice(len(self.weight), -1)
        means = self.sums[-1] / self.sums[-1, -1]
        covariance = self.sums / self.sums[-1, -1] - means.outer(means)
        weight = torch.linalg.solve(_damped(covariance[ours, ours], PENALTY), covariance[ours, theirs])
        self.weight, self.bias = weight.float(), (means[theirs] - means[ours] @ weight).float()
        self.from_texts = torch.linalg.solve(_damped(covariance[theirs, theirs], DAMPING), weight.T).float()

    def forward(self, pooled: Tensor) -> Tensor:
        """[n, e] From features [n, d]."""
        return normalize(pooled, dim=1) @ self.weight + self.bias


def _damped(covariance: Tensor, share: float) -> Tensor:
    return covariance + torch.diag((share * covariance.diagonal().mean() + 1e-12).expand(len(covariance)))


def teacher_map(shapes: Mapping[str, tuple[int, ...]]) -> TeacherMap | None:
    """None for an arm without a teacher."""
    return TeacherMap(shapes["pooled"][0], shapes["teacher"][0]) if "teacher" in shapes else None
