"""Sets of samples: their annotations in memory, and their features on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from datagen.features.reader import FeatureReader, Shapes

Inputs = dict[str, Tensor]
"""Features by kind: `pooled` [n, d], `tokens` [n, t, d], `pixels` [n, 3, h, w] from 0 to 255,
or `objects` [n, slots, columns]."""

UNKNOWN = -1
"""The label of a sample whose label may not be trained on."""


@dataclass(frozen=True)
class OwnConcepts:
    """The concept labels that the samples of one split have of their own."""

    ids: np.ndarray
    """[n] Sorted."""
    values: np.ndarray
    """[n, R]"""
    columns: np.ndarray
    """[R] Where each concept stands in the vocabulary, once that holds it."""


@dataclass(frozen=True)
class FeatureSource:
    """The kinds of feature that a method asked for, and the device that it wants them on."""

    reader: FeatureReader
    shapes: Shapes
    device: torch.device
    own_concepts: OwnConcepts | None = None
    read: set[int] = field(default_factory=set)
    """The ids whose features have been read. Past data is counted from it."""


@dataclass(frozen=True)
class Samples:
    """Index it with positions or a mask to get a subset."""

    ids: np.ndarray
    """[n] The same sample has the same id in every run on a data set."""
    tasks: np.ndarray
    """[n] The position of each sample's task in the stream."""
    labels: np.ndarray
    """[n] 0 or 1 in a binary task; otherwise the class's position in `Vocabulary.outputs`."""
    concepts: np.ndarray
    """[n, true concepts] It has no columns unless the method's `Needs` asks for them."""
    source: FeatureSource

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(self.ids[rows], self.tasks[rows], self.labels[rows], self.concepts[rows], self.source)

    def __add__(self, other: "Samples") -> "Samples":
        fields = ("ids", "tasks", "labels", "concepts")
        ids, tasks, labels, concepts = (np.concatenate([getattr(self, f), getattr(other, f)]) for f in fields)
        return Samples(ids, tasks, labels, concepts, self.source)

    def inputs(self, views: np.ndarray | None = None) -> Inputs:
        """Read the features of all these samples, as float32. For many samples, use `chunks`."""
        inputs = {}
        self.source.read.update(self.ids.tolist())
        for kind, (shape, dtype) in self.source.shapes.items():
            values = torch.empty((len(self), *shape), dtype=getattr(torch, dtype))
            self.source.reader.read(kind, self.ids, values.numpy(), views)
            inputs[kind] = values.to(self.source.device).float()
        return inputs

    def concept_labels(self, table: Tensor) -> Tensor:
        """[n, C] Each sample's row of `Vocabulary.table`, or its own labels where the data set has them."""
        labels = table[torch.from_numpy(self.labels)]
        if own := self.source.own_concepts:
            known = own.columns < table.shape[1]
            values = own.values[np.searchsorted(own.ids, self.ids)][:, known]
            labels[:, torch.from_numpy(own.columns[known])] = torch.from_numpy(values).to(labels)
        return labels

    def chunks(self, size: int = 256) -> Iterator["Samples"]:
        """Runs of at most `size` samples, in order."""
        return (self[start : start + size] for start in range(0, len(self), size))

    def reading(self, kind: str) -> "Samples":
        """The same samples, whose `inputs` read only this kind of feature."""
        return replace(self, source=replace(self.source, shapes={kind: self.source.shapes[kind]}))

    def without_concepts(self) -> "Samples":
        return replace(self, concepts=self.concepts[:, :0])
