"""Sets of samples: their annotations in memory, and their features on disk."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from datagen.features.backbones.spec import HIDDEN, Shapes
from datagen.features.reader import FeatureReader
from datagen.protocol.source import NOT_KNOWN

if TYPE_CHECKING:
    from datagen.features.backbones.tuning import Tail

Inputs = dict[str, Tensor]
"""Features by kind: `pooled` [n, d], `tokens` [n, t, d], `pixels` [n, 3, h, w] from 0 to 255,
or `objects` [n, slots, columns]."""

UNKNOWN = -1
"""The label of a sample whose label may not be trained on."""
_MOST_RESIDENT_BYTES = {False: 2**26, True: 2**29}
"""For each split of each run, by whether it is on a GPU. Four small runs share one, and each CPU has its own."""


def upload(values: np.ndarray, device: torch.device) -> Tensor:
    """Without waiting for the GPU, so that the next batch is read while it works on the last."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def as_stored(concept_labels: Tensor) -> np.ndarray:
    return concept_labels.nan_to_num(NOT_KNOWN).cpu().numpy().astype(np.int8)


@dataclass(frozen=True)
class OwnConcepts:
    """The concept labels that the samples of one split have of their own."""

    ids: np.ndarray
    """[n] Sorted."""
    values: np.ndarray
    """[n, R] 1, 0 or `NOT_KNOWN`."""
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
    resident: dict[str, Tensor] = field(default_factory=dict)
    """By kind, the features [variants, n, ...] of all `resident_ids`, where they are kept on the device."""
    resident_ids: np.ndarray | None = None
    """[n] Sorted."""
    tail: "Tail | None" = None
    """The backbone's tuned blocks, through which the stored features still have to go."""

    @property
    def stored(self) -> Shapes:
        return self.tail.takes if self.tail else self.shapes

    def features(self, ids: np.ndarray, variants: np.ndarray | None, trained: bool) -> Inputs:
        loaded = {kind: self.load(kind, ids, variants).float() for kind in self.stored}
        if not self.tail:
            return loaded
        with torch.set_grad_enabled(trained):
            outputs = self.tail(loaded[HIDDEN])
        return {kind: outputs[kind].float() for kind in self.shapes}

    def load(self, kind: str, ids: np.ndarray, variants: np.ndarray | None) -> Tensor:
        """[n, ...] On the device, in the stored type."""
        if self.resident_ids is not None:
            rows, kept = self.resident_ids.searchsorted(ids), self.resident[kind]
            if (self.resident_ids[rows.clip(max=len(self.resident_ids) - 1)] == ids).all():
                rows += 0 if variants is None else variants % len(kept) * kept.shape[1]
                return kept.flatten(0, 1).index_select(0, upload(rows, self.device))
        shape, dtype = self.stored[kind]
        values = torch.empty(
            (len(ids), *shape), dtype=getattr(torch, dtype), pin_memory=self.device.type == "cuda"
        )
        self.reader.read(kind, ids, values.numpy(), variants)
        return values.to(self.device, non_blocking=True)

    def kept_on_device(self, ids: np.ndarray) -> "FeatureSource":
        """A source that holds the features of `ids`, if they are few."""
        row = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in self.stored.values())
        if not self.stored or not len(ids):
            return self
        ids, variants = np.sort(ids), self.reader.variants(next(iter(self.stored)))
        if row * variants * len(ids) > _MOST_RESIDENT_BYTES[self.device.type == "cuda"]:
            return self
        resident = {
            kind: torch.stack(
                [self.load(kind, ids, np.full_like(ids, variant)) for variant in range(variants)]
            )
            for kind in self.stored
        }
        return replace(self, resident=resident, resident_ids=ids)


@dataclass(frozen=True)
class Samples:
    """A set of samples. Index it with positions or a mask to get a subset, and join two with `+`."""

    ids: np.ndarray
    """[n] The same sample has the same id in every run on a data set."""
    tasks: np.ndarray
    """[n] The position in the stream of the task that each sample arrives in."""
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

    def inputs(self, views: np.ndarray | None = None, *, trained: bool = False) -> Inputs:
        """Read the features of all these samples, as float32. For many samples, use `chunks`.

        With `trained`, gradients reach the tuned blocks of the backbone, as they do from `Step.inputs`.
        """
        self.source.read.update(self.ids.tolist())
        return self.source.features(self.ids, views, trained)

    def frozen_inputs(self, views: np.ndarray | None = None) -> Inputs:
        """`inputs`, through any tuned blocks as they were when the task began."""
        tail = self.source.tail
        return replace(self, source=replace(self.source, tail=tail and tail.frozen())).inputs(views)

    def concept_labels(self, table: Tensor) -> Tensor:
        """[n, C] Each sample's row of `Vocabulary.table`, or its own labels where the data set has them.

        A label that is not known is NaN.
        """
        labels = table[upload(self.labels, table.device)]
        if labelled := self.source.own_concepts:
            known = labelled.columns < table.shape[1]
            values = labelled.values[np.searchsorted(labelled.ids, self.ids)][:, known]
            values = np.where(values == NOT_KNOWN, np.nan, values).astype(np.float32)
            labels[:, torch.from_numpy(labelled.columns[known])] = torch.from_numpy(values).to(labels)
        return labels

    def chunks(self, size: int = 256) -> Iterator["Samples"]:
        """Runs of at most `size` samples, in order."""
        return (self[start : start + size] for start in range(0, len(self), size))

    def reading(self, kind: str) -> "Samples":
        """The same samples, whose `inputs` read only this kind of feature."""
        return replace(self, source=replace(self.source, shapes={kind: self.source.shapes[kind]}))

    def without_concepts(self) -> "Samples":
        """The same samples, without their true concepts."""
        return replace(self, concepts=self.concepts[:, :0])
