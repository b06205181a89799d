"""The data of a saved model that goes on: the samples that it kept, beside any new files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from datagen.protocol.source import NOT_KNOWN, Split
from datagen.storage.data_set import Shard
from trainables.samples import FeatureSource, OwnConcepts, Samples, as_stored
from trainables.saved_model.exemplars import (
    ANNOTATIONS,
    EXEMPLARS,
    VALIDATION,
    Exemplars,
    ReaderWithExemplars,
    read_samples,
)
from trainables.saved_model.loading import SavedModel
from trainables.training.stream import Stream
from trainables.training.stream_plan import Shots, StreamPlan


class ContinuedStream(Stream):
    """Its earlier tasks have no data but the model's exemplars, and the model has the texts that it knows."""

    def __init__(self, plan: StreamPlan, saved: SavedModel, with_exemplars: bool = True) -> None:
        super().__init__(plan, saved.method.needs(saved.method.config))
        self.saved = saved
        self.held = self._kept(EXEMPLARS) if with_exemplars else {}

    def kept_validation(self) -> Samples:
        """The model's own validation samples. New ones can be added to them with `+`."""
        kept, names = self._kept(VALIDATION), self.saved.card.true_concepts
        samples = self._no_samples(self._source("val", kept))
        if not kept:
            return samples
        ids, tasks, labels, values = (kept[name] for name in ANNOTATIONS)
        concepts = np.full((len(ids), len(self.plan.true_concepts)), NOT_KNOWN, np.int8)
        for column, name in enumerate(self.plan.true_concepts):
            if name in names:
                concepts[:, column] = values[:, names.index(name)]
        return Samples(ids, tasks, labels, concepts, samples.source)

    def texts(self, names: Sequence[str], templates: Sequence[str], of_classes: bool) -> Tensor | None:
        old = self.saved.vocabulary
        known, vectors = (old.outputs, old.class_text) if of_classes else (old.concepts, old.concept_text)
        if vectors is None:
            return None
        by_name = dict(zip(known, vectors, strict=True))
        if new := [name for name in names if name not in by_name]:
            by_name.update(zip(new, super().texts(new, templates, of_classes), strict=True))  # type: ignore[arg-type]
        return torch.stack([by_name[name] for name in names])

    def _kept(self, folder: str) -> Exemplars:
        return read_samples(folder, list(self.saved.card.files or ()), self.saved.read)

    def _shards(self, split: Split) -> list[Shard]:
        return [shard for shard in self.plan.shards if shard.split == split]

    def _source(self, split: Split, kept: Exemplars) -> FeatureSource:
        variants = 1 + self.saved.card.backbone.views if split == "train" else 1
        reader = ReaderWithExemplars(self.features, self._shards(split), kept, variants)
        shapes = {kind: self.plan.shapes[kind] for kind in self.kinds}
        return FeatureSource(reader, shapes, self.device, tail=self.tuning)

    def _no_samples(self, source: FeatureSource) -> Samples:
        nothing = np.zeros(0, np.int64)
        return Samples(
            nothing, nothing, nothing, np.zeros((0, len(self.plan.true_concepts)), np.int8), source
        )

    def _load(self, split: Split, shots: Shots | None) -> tuple[Samples, np.ndarray]:
        plan, held = self.plan, self.held if split == "train" else {}
        source = self._source(split, held)
        samples, supervised = self._no_samples(source), np.zeros(0, bool)
        if self._shards(split):
            samples, supervised = super()._load(split, shots)
        own_concepts = samples.source.own_concepts
        if held:
            ids, tasks, labels, concepts = (held[name] for name in ANNOTATIONS)
            if not self.needs.true_concepts:  # The new data may have others.
                concepts = np.zeros((len(ids), len(plan.true_concepts)), np.int8)
            old = Samples(ids, tasks, labels, concepts, source)
            if "concept_labels" in held or own_concepts:
                own_concepts = self._all_labels(old, samples)
            samples, supervised = old + samples, np.concatenate([labels >= 0, supervised])
        return replace(samples, source=replace(source, own_concepts=own_concepts)), supervised

    def _all_labels(self, old: Samples, new: Samples) -> OwnConcepts:
        """Every concept's label for each of them, whether that is its own or its class's."""
        table = self.vocabulary(self.plan.steps - 1).table
        assert table is not None
        values = as_stored(torch.cat([old.concept_labels(table), new.concept_labels(table)]))
        if (held_labels := self.held.get("concept_labels")) is not None:
            values[: len(old), : held_labels.shape[1]] = held_labels
        order = np.argsort(ids := np.concatenate([old.ids, new.ids]))
        return OwnConcepts(ids[order], values[order], np.arange(table.shape[1]))
