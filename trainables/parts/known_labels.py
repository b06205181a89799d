"""Using the known concept labels alone, where images have labels of their own."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from trainables.samples import Samples, upload


class PartlyLabelled(nn.Module):
    """The samples with an unknown concept label. No sum can hold them: each concept needs other ones."""

    features: Tensor
    """[m, d]"""
    classes: Tensor
    """[m]"""
    labels: Tensor
    """[m, C] 0, 1 or NaN. A concept that comes later is absent from all earlier samples."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(0, width))
        self.register_buffer("classes", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("labels", torch.zeros(0, 0))

    def grow(self, concepts: int) -> None:
        self.labels = pad(self.labels, (0, concepts - self.labels.shape[1]))

    def add(self, features: Tensor, classes: Tensor, labels: Tensor) -> Tensor:
        """Keep those of the n samples that have an unknown label. It gives a mask [n] of them."""
        has_gap = labels.isnan().any(1)
        if has_gap.any():
            self.features = torch.cat([self.features, features[has_gap]])
            self.classes = torch.cat([self.classes, classes.to(self.classes)[has_gap]])
            self.labels = torch.cat([self.labels, labels[has_gap]])
        return has_gap

    def drop(self, classes: Tensor, concepts: Tensor) -> None:
        """The masks say which classes and concepts stay."""
        kept, renumbered = classes[self.classes], classes.cumsum(0) - 1
        self.features, self.labels = self.features[kept], self.labels[kept][:, concepts]
        self.classes = renumbered[self.classes[kept]]


def known_alike(labels: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The columns of `labels` [n, C] that are known in the same rows, as masks: rows [n], and columns [C]."""
    is_known = ~labels.isnan()
    left = is_known.new_ones(labels.shape[1])
    while left.any():
        rows = is_known[:, left.nonzero()[0, 0]]
        columns = (is_known == rows[:, None]).all(0)
        left = left & ~columns
        yield rows, columns


def label_counts(samples: Samples, table: Tensor) -> Tensor:
    """[2, K, C] How many of a class's `samples` are known to lack each concept, and how many to have it."""
    counts = table.new_zeros(2, *table.shape)
    for chunk in samples.chunks():
        labels = chunk.concept_labels(table)
        members = one_hot(upload(chunk.labels, table.device), len(table)).to(table).T
        counts += members @ torch.stack([labels == 0, labels == 1]).to(table)
    return counts


def class_shares(samples: Samples, table: Tensor) -> Tensor:
    """[K, C] The share of a class's known labels that are 1. Where `samples` have none, its list decides."""
    if not samples.source.own_concepts:
        return table
    lacking, having = label_counts(samples, table)
    return torch.where(lacking + having > 0, having / (lacking + having), table)


def class_labels(samples: Samples, table: Tensor) -> Tensor:
    """[K, C] The labels that hold for any image of a class. They are NaN where its `samples` differ."""
    shares = class_shares(samples, table)
    return torch.where((shares == 0) | (shares == 1), shares, torch.nan)
