"""Each class as a Gaussian with a shared covariance, from which samples are drawn for replay."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.parts.class_sums import ClassSums
from trainables.samples import Samples, upload


class ClassGaussians(nn.Module):
    """It whitens features within classes. So a class is its mean plus standard noise."""

    centre: Tensor
    whitening: Tensor

    def __init__(self, features: int, shrinkage: float) -> None:
        super().__init__()
        self.shrinkage, self.sums = shrinkage, ClassSums(features)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("whitening", torch.zeros(features, features))

    @torch.no_grad()
    def measure(self, samples: Samples) -> None:
        """Add an experience to the classes' statistics."""
        for chunk in samples.reading("pooled").chunks():
            self.sums.add(chunk.inputs()["pooled"], upload(chunk.labels, self.centre.device))
        covariance = self.sums.scatter_within_classes() / self.sums.counts.sum()
        # With one image a class there is no spread within classes, so that between them gives the scale.
        usual = torch.maximum(covariance.trace(), 0.01 * self.sums.scatter().trace() / self.sums.counts.sum())
        floor = self.shrinkage * usual / len(covariance) + 1e-12
        self.centre, self.whitening = self.sums.mean.float(), inverse_root(covariance, floor).float()

    def forward(self, pooled: Tensor) -> Tensor:
        """[n, d] Whitened."""
        return (pooled - self.centre) @ self.whitening

    def drawn(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Whitened samples [count, d] from the statistics of all classes so far, and their classes."""
        device, seen = self.centre.device, self.sums.counts.nonzero()[:, 0]
        labels = seen[upload(rng.integers(len(seen), size=count), device)]
        means = (self.sums.class_means.float() - self.centre) @ self.whitening
        noise = upload(rng.standard_normal((count, len(self.centre)), np.float32), device)
        return means[labels] + noise, labels


def inverse_root(matrix: Tensor, floor: Tensor | float) -> Tensor:
    """Of a symmetric matrix, with `floor` added to its diagonal."""
    values, vectors = torch.linalg.eigh(matrix)
    return (vectors * (values.clamp(min=0) + floor).rsqrt()) @ vectors.T
