"""A saved model's answer to each labelled image, with what the model has had that image for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from datagen.features.backbones.spec import FEATURES
from datagen.features.extractors import as_vector
from datagen.files.images import decode
from datagen.protocol.source import Place, Sample, Split
from datagen.protocol.symbols import SymbolicScene
from orchestrator.model.model import Model
from orchestrator.model.pictures import Picture
from trainables.saved_model.digests import digest_of
from trainables.training.scenarios import SCENARIOS

_AT_ONCE = 64
Use = Literal["train", "val", "related"]
"""What the model had an image for. A related one is a near copy of such an image, or of the same group."""


@dataclass(frozen=True)
class Answer:
    place: Place
    output: int
    said: int
    is_right: bool
    use: Use | None
    """None for an image that counts."""


class Scorer:
    """Goes through the data once. An image that the model has met keeps the split that it had then."""

    def __init__(self, model: Model, split: str, is_undivided: bool) -> None:
        self._model, self._split, self._is_undivided = model, split, is_undivided
        self._scenario, self._digests = SCENARIOS[model.saved.card.kind], model.saved.digests()
        self._met = self._digests.split_by_digest()
        self._learned_from: set[Place] = set()
        self._answers: list[Answer] = []

    def add(self, index: int, output: int, samples: Iterable[Sample]) -> None:
        wanted = self._wanted(index, output, samples)
        while part := list(islice(wanted, _AT_ONCE)):
            logits = self._model.logits([self._opened(sample) for _, sample, _ in part])
            said = self._scenario.decide(logits, np.full(len(part), output))
            truth = self._scenario.labels(np.array([sample.label for _, sample, _ in part]), output)
            for (place, _, use), answer, label in zip(part, said.tolist(), truth.tolist(), strict=True):
                self._answers.append(Answer(place, output, answer, answer == label, use))

    def answers(self, ties: Sequence[Sequence[Place]]) -> list[Answer]:
        """`ties` are the sets of samples that are not independent."""
        if self._split not in ("all", "test"):
            return self._answers
        related = {place for tied in ties if not self._learned_from.isdisjoint(tied) for place in tied}
        return [
            replace(each, use="related") if each.use is None and each.place in related else each
            for each in self._answers
        ]

    def _opened(self, sample: Sample) -> Picture:
        if (objects := self._model.saved.card.objects) and objects.symbols:
            return SymbolicScene.stored(sample.scene, sample.image)
        has_features = self._model.saved.card.backbone.name == FEATURES
        return as_vector(sample.image) if has_features else decode(sample.image, sample.scene)

    def _wanted(
        self, index: int, output: int, samples: Iterable[Sample]
    ) -> Iterator[tuple[Place, Sample, Use | None]]:
        # Binary tasks ask different questions, so an image that served another task is new to this one.
        met = self._met if self._scenario.outputs_grow else self._digests.split_by_digest(output)
        rows: Counter[Split] = Counter()
        for sample in samples:
            place, rows[sample.split] = (index, sample.split, rows[sample.split]), rows[sample.split] + 1
            if self._is_undivided and sample.split != "train":  # They repeat the training images.
                continue
            then = met.get(digest_of(sample.image))
            use: Use | None = then if then in ("train", "val") else None
            if use:
                self._learned_from.add(place)
            if self._split == "all":
                yield place, sample, use
            elif (then or sample.split) == self._split:
                yield place, sample, None
