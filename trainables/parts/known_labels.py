"""Concept labels without gaps, for methods whose running sums serve all concepts at once."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from trainables.samples import Samples, upload


def filled_labels(samples: Samples, table: Tensor) -> Callable[[Samples], Tensor]:
    """A function that gives the labels [n, C] of some of `samples`.

    An unknown label becomes the mean of its class's known ones, so it moves no class's share. Where a class has
    none, it becomes the mean over all classes.
    """
    if not samples.source.own_concepts:
        return lambda chunk: chunk.concept_labels(table)
    having, known = torch.zeros_like(table), torch.zeros_like(table)
    for chunk in samples.chunks():
        labels = chunk.concept_labels(table)
        members = one_hot(upload(chunk.labels, table.device), len(table)).to(table).T
        having, known = having + members @ labels.nan_to_num(), known + members @ (labels >= 0).to(table)
    shares = torch.where(known > 0, having / known, having.sum(0) / known.sum(0).clamp(min=1))

    def labels_of(chunk: Samples) -> Tensor:
        labels = chunk.concept_labels(table)
        return torch.where(labels.isnan(), shares[upload(chunk.labels, table.device)], labels)

    return labels_of
