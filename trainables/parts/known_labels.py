"""Fitting each concept on its known labels alone, for methods whose running sums serve all concepts at once."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class PartlyLabelled(nn.Module):
    """The samples that have an unknown concept label. They are kept whole, since each concept needs others of them."""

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
        self.register_load_state_dict_pre_hook(PartlyLabelled._keep_empty_if_not_stored)

    def _keep_empty_if_not_stored(self, state: dict[str, Any], prefix: str, *_: object) -> None:
        """Models of version 1 kept no such samples."""
        for name, empty in self.named_buffers():
            state.setdefault(prefix + name, empty)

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
