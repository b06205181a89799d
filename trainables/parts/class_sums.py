"""Statistics of features by class. They add up exactly over experiences, so nothing is forgotten."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from datagen.common.errors import UserError


def check_empty(left: Tensor, before: Tensor) -> None:
    """What is `left` of the sums of the dropped classes must be rounding."""
    if left.norm() > 1e-3 * before.norm():
        raise UserError(
            "These are not the images that the model learned those classes from, so it cannot drop them exactly. "
            "Give each class's folder as it was then."
        )


class ClassSums(nn.Module):
    """All in float64."""

    products: Tensor
    """[d, d] The sum of x xᵀ."""
    sums: Tensor
    """[K, d] Each class's sum of x."""
    counts: Tensor
    """[K]"""

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, shape in {"products": (width, width), "sums": (0, width), "counts": (0,)}.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def grow(self, classes: int) -> None:
        new = classes - len(self.counts)
        self.sums, self.counts = pad(self.sums, (0, 0, 0, new)), pad(self.counts, (0, new))

    def add(self, features: Tensor, labels: Tensor) -> None:
        """Features [n, d] and their classes [n]."""
        features = features.double()
        members = one_hot(labels, len(self.counts)).to(features)
        self.products.addmm_(features.T, features)
        self.sums += members.T @ features
        self.counts += members.sum(0)

    def drop(self, chunks: Iterable[tuple[Tensor, Tensor]], kept: Tensor) -> None:
        """`chunks` are what `add` was given for the classes that are not `kept` [K]."""
        gone = ClassSums(len(self.products))
        gone.grow(len(kept))
        for features, labels in chunks:
            gone.add(features, labels)
        check_empty((self.sums - gone.sums)[~kept], self.sums[~kept])
        self.products, self.sums, self.counts = (
            self.products - gone.products,
            self.sums[kept],
            self.counts[kept],
        )

    @property
    def mean(self) -> Tensor:
        """[d] Of all samples."""
        return self.sums.sum(0) / self.counts.sum()

    @property
    def class_means(self) -> Tensor:
        """[K, d]"""
        return self.sums / self.counts.clamp(min=1)[:, None]

    def scatter(self) -> Tensor:
        """[d, d] The sum of (x - mean)(x - mean)ᵀ."""
        return self.products - self.counts.sum() * self.mean.outer(self.mean)

    def scatter_within_classes(self) -> Tensor:
        """[d, d] The same around each sample's class mean."""
        return self.products - self.class_means.T @ self.sums
