"""FeCAM (Goswami et al. 2023): the Mahalanobis distance under each class's shrunk correlation matrix."""

import hashlib
from collections.abc import Mapping
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize, pad

from trainables.method import Method, MethodConfig, Needs
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary

_BATCHES_KEPT = 64


class FeCAMConfig(MethodConfig):
    diagonal: float = Field(1.0, gt=0, description="γ₁: the multiple of the mean variance added to each.")
    off_diagonal: float = Field(0.0, ge=0, description="γ₂: the same for the covariances.")
    power: float = Field(
        1.0,
        gt=0,
        le=1,
        description="Of Tukey's transform. The paper has 0.5 for a ResNet, and none for a ViT.",
    )
    unit_length: Literal["means", "samples"] = Field(
        "samples",
        description="What gets unit length. Its authors scale samples for a ViT, and means for a ResNet.",
    )


class FeCAM(Method):
    """A binary task has a Gaussian for each label.

    A shrunk covariance is a multiple of the identity plus a matrix of low rank, and so is its inverse. That is
    what is kept: with z = (x - mean) * scale, the distance is |z|² - Σ discount (axis · z)².
    """

    Config = FeCAMConfig
    version = 2
    chunk = 1024
    config: FeCAMConfig
    means: Tensor
    """[G, d]"""
    scales: Tensor
    """[G, d]"""
    axes: Tensor
    """[G, r, d] Orthonormal, times the scale."""
    discounts: Tensor
    """[G, r]"""

    def __init__(self, config: FeCAMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        (width,), self.binary = shapes["pooled"], False
        for name, shape in {
            "means": (width,),
            "scales": (width,),
            "axes": (0, width),
            "discounts": (0,),
        }.items():
            self.register_buffer(name, torch.zeros(0, *shape))
        self._scored: dict[bytes, Tensor] = {}
        """By the digest of a batch, the columns of `_discounted` that still hold."""
        self.register_load_state_dict_post_hook(FeCAM._forget_scores)

    def _forget_scores(self, *_: object, first: int = 0) -> None:
        """From the Gaussian `first` on."""
        self._scored = {batch: columns[:, :first] for batch, columns in self._scored.items()}

    @classmethod
    def needs(cls, config: FeCAMConfig) -> Needs:
        return Needs(gpu=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        self.binary = vocabulary.kind == "binary"
        new = len(vocabulary.outputs) * (2 if self.binary else 1) - len(self.means)
        self.means, self.scales = pad(self.means, (0, 0, 0, new)), pad(self.scales, (0, 0, 0, new), value=1)
        self.axes, self.discounts = pad(self.axes, (0, 0, 0, 0, 0, new)), pad(self.discounts, (0, 0, 0, new))

    def end_task(self, task: Task) -> None:
        groups = task.train.labels + 2 * task.train.tasks * self.binary
        for group in np.unique(groups).tolist():
            self._fit(group, self._transformed(task.train[groups == group].inputs()).double())

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        for name, tensor in dict(self.named_buffers()).items():
            setattr(self, name, tensor[classes])
        self._forget_scores()

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        features, squares = normalize(self._transformed(inputs), dim=1), self.scales.square()
        lengths = features.square() @ squares.T - 2 * features @ (self.means * squares).T
        distances = lengths + (self.means.square() * squares).sum(1) - self._discounted(features)
        return Prediction(distances[:, ::2] - distances[:, 1::2] if self.binary else -distances)

    def _discounted(self, features: Tensor) -> Tensor:
        """[n, G] The costly term. A run scores the same batches after every task, so old Gaussians keep it."""
        batch = hashlib.sha256(
            str(features.device).encode() + features.detach().cpu().numpy().tobytes()
        ).digest()
        known = self._scored.get(batch, features[:, :0])
        # One block: small columns that outlive the large products between them would fragment the heap.
        columns = pad(known, (0, len(self.means) - known.shape[1]))
        for group in range(known.shape[1], len(self.means)):
            along_axes = (features - self.means[group]) @ self.axes[group].T
            columns[:, group] = along_axes.square() @ self.discounts[group]
        if batch in self._scored or len(self._scored) < _BATCHES_KEPT:
            self._scored[batch] = columns
        return columns

    def bytes_learned(self, samples: int) -> int:
        """Each Gaussian has an axis for each of its samples, and at most d."""
        return min(samples // len(self.means) + 1, self.means.shape[1]) * self.means.nbytes

    def _transformed(self, inputs: Inputs) -> Tensor:
        features = inputs["pooled"].sign() * inputs["pooled"].abs() ** self.config.power
        return normalize(features, dim=1) if self.config.unit_length == "samples" else features

    def _fit(self, group: int, features: Tensor) -> None:
        count, width = features.shape
        centred = (features - features.mean(0)) / max(count - 1, 1) ** 0.5
        variances = centred.square().sum(0)
        added = self.config.diagonal * variances.mean() + 1e-12
        mean_covariance = (centred.sum(1).square().sum() - variances.sum()) / max(width * (width - 1), 1)
        shared = torch.minimum(
            self.config.off_diagonal * mean_covariance, 0.999 * added
        )  # It stays invertible.
        rows, signs = pad(centred, (0, 0, 0, 1), value=1), pad(centred.new_ones(count), (0, 1))
        signs[-1] = shared
        basis, triangle = torch.linalg.qr(rows.T)
        values, vectors = torch.linalg.eigh((triangle * signs) @ triangle.T)
        rank, floor = len(values), added - shared
        more = rank - self.axes.shape[1]
        self._forget_scores(first=0 if more > 0 else group)  # Padding changes the rounding of all.
        if more > 0:
            self.axes, self.discounts = pad(self.axes, (0, 0, 0, more)), pad(self.discounts, (0, more))
        scale = ((variances + added) / floor).sqrt()
        mean = features.mean(0)
        self.means[group] = normalize(mean, dim=0) if self.config.unit_length == "means" else mean
        self.scales[group] = scale
        self.axes[group, :rank], self.discounts[group, :rank] = (
            (basis @ vectors).T * scale,
            values / (values + floor),
        )
