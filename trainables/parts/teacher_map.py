"""A linear map from a backbone's features into the space of an image-text teacher (Moayeri et al. 2023)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trainables.task import Task

PENALTY = 0.3
"""Of the ridge, as a multiple of the features' mean variance."""


class TeacherMap(nn.Module):
    """Ridge regression between unit vectors, from running sums over all the images that the teacher has seen."""

    only_for_learning = ("sums",)
    sums: Tensor
    """[d + 1, d + 1 + e] The sum of (x, 1)(x, 1, y)ᵀ, for features x and the teacher's embeddings y."""
    weight: Tensor
    """[d, e]"""
    bias: Tensor

    def __init__(self, width: int, teacher_width: int) -> None:
        super().__init__()
        self.register_buffer("sums", torch.zeros(width + 1, width + 1 + teacher_width, dtype=torch.float64))
        self.register_buffer("weight", torch.zeros(width, teacher_width))
        self.register_buffer("bias", torch.zeros(teacher_width))

    @torch.no_grad()
    def learn(self, task: Task) -> None:
        """Add the task's pairs. It reads no label. A task without any leaves the map as it is."""
        if not task.taught:
            return
        for chunk in task.taught.chunks():
            features, embeddings = (
                normalize(each.inputs()["pooled"], dim=1).double() for each in (task.recall(chunk.ids), chunk)
            )
            inputs = torch.cat([features, torch.ones_like(features[:, :1])], 1)
            self.sums += inputs.T @ torch.cat([inputs, embeddings], 1)
        width = len(self.weight)
        means = self.sums[width] / self.sums[width, width]
        covariances = self.sums[:width] / self.sums[width, width] - means[:width].outer(means)
        spread = covariances[:, :width]
        spread.diagonal().add_(PENALTY * spread.diagonal().mean() + 1e-12)
        weight = torch.linalg.solve(spread, covariances[:, width + 1 :])
        self.weight, self.bias = weight.float(), (means[width + 1 :] - means[:width] @ weight).float()

    def forward(self, pooled: Tensor) -> Tensor:
        """[n, e] From features [n, d]."""
        return normalize(pooled, dim=1) @ self.weight + self.bias


def teacher_map(shapes: Mapping[str, tuple[int, ...]]) -> TeacherMap | None:
    """None for an arm without a teacher."""
    return TeacherMap(shapes["pooled"][0], shapes["teacher"][0]) if "teacher" in shapes else None
