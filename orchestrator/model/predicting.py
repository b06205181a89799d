"""Images through a model's backbone or object finder, and then through its method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from datagen.common.errors import UserError
from datagen.features.backbones.spec import FEATURES
from datagen.protocol.symbols import SymbolicScene
from orchestrator.model.bundle import BackboneFiles
from orchestrator.model.interventions import check_had_old_images
from orchestrator.model.pictures import Picture, open_image, single
from trainables.abilities import SeesObjects
from trainables.explanations import UNKNOWN, SeenObject
from trainables.samples import Inputs
from trainables.saved_model.loading import SavedModel
from trainables.saved_model.state import TUNED


@dataclass(frozen=True)
class Answers:
    """For the images that could be read."""

    rows: list[int]
    """Their positions among all that were given."""
    logits: np.ndarray
    """[rows, outputs]"""
    outputs: np.ndarray
    """[rows, outputs] Probabilities."""
    concepts: np.ndarray
    """[rows, concepts] Probabilities."""
    problems: list[str]
    """A sentence for each other image, which names it."""
    unknown_objects: list[int] | None
    """[rows] How many objects are far from every concept of some view. None for a method that sees no objects."""
    is_refused: np.ndarray | None = None
    """[rows] Where refusing was asked for: which images are of none of the classes."""


class Predictor:
    def __init__(self, saved: SavedModel, backbone: BackboneFiles) -> None:
        self._saved, self._card, self._backbone = saved, saved.card, backbone

    @torch.no_grad()
    def answers(
        self, images: Sequence[Picture], interventions: Tensor | None = None, refuse: float | None = None
    ) -> Answers:
        """`interventions` is [images, concepts], and `refuse` a rate of false refusals.

        Only one image at a time is held at its full size.
        """
        method, refuses = self._saved.method, None if refuse is None else self._refusal(refuse)
        refused: list[bool] = []
        rows: list[int] = []
        unknown: list[int] | None = [] if isinstance(method, SeesObjects) else None
        logits, concepts, problems = [], [], []
        for start in range(0, len(images), method.chunk):
            reduced = {}
            # Outside the `try`, since its errors are no image's.
            extractor = None if self._are_features(images[start : start + method.chunk]) else self._extractor
            for row in range(start, min(start + method.chunk, len(images))):
                try:
                    reduced[row] = self._reduced(extractor, images[row], row)
                except UserError as error:
                    problems.append(str(error))
            if not reduced:
                continue
            chosen = None if interventions is None else interventions[list(reduced)]
            inputs = self._features(list(reduced.values()))
            prediction = method.predict(inputs, chosen)
            if unknown is not None and isinstance(method, SeesObjects):
                unknown += map(_unknown_among, method.seen_objects(inputs, chosen) or ())
            rows += reduced
            refused += refuses(inputs).tolist() if refuses else []
            logits.append(prediction.logits.numpy())
            probabilities = (
                prediction.logits[:, :0] if prediction.concepts is None else prediction.concepts.sigmoid()
            )
            concepts.append(probabilities.numpy())
        outputs = self._saved.probabilities(torch.from_numpy(every := _joined(logits))).numpy()
        is_refused = np.array(refused, bool) if refuses else None
        return Answers(rows, every, outputs, _joined(concepts), problems, unknown, is_refused)

    def _refusal(self, rate: float) -> Callable[[Inputs], Tensor]:
        if not (familiarity := self._saved.familiarity()):
            if self._card.backbone.keeps_tuning:
                check_had_old_images(self._card, "Refusing")
            raise UserError(
                "This model cannot refuse. That needs a model of classes that reads a backbone's pooled features. "
                "If it is one, it lacks its class means: run its sweep again with --redo final."
            )
        threshold = familiarity.threshold(rate)
        return lambda inputs: familiarity.score(inputs["pooled"]) < threshold

    def inputs(self, image: Picture) -> Inputs:
        """What the method takes for one image."""
        extractor = None if self._are_features([image := single(image)]) else self._extractor
        return self._features([self._reduced(extractor, image)])

    def grad_cam(self, image: Picture, score: Callable[[Tensor], Tensor]) -> np.ndarray | None:
        return self._extractor.grad_cam(open_image(image, greys=self._card.greys), score)

    @cached_property
    def _extractor(self) -> Any:
        extractor = self._backbone.extractor(optimise=False)
        if self._card.backbone.tune:
            extractor.load_tuned(load(self._saved.read(TUNED)))
        return extractor

    def _are_features(self, samples: Sequence[Picture]) -> bool:
        """It refuses what the model cannot take."""
        card, method = self._card, self._saved.method
        vectors = [each for each in samples if isinstance(each, np.ndarray)]
        if not vectors and card.backbone.name != FEATURES:
            return False
        if card.objects or card.backbone.tune or set(method.needs(method.config).inputs) != {"pooled"}:
            raise UserError("This model needs images, and was given features. Give [n, 3, height, width].")
        (width,) = card.shapes["pooled"]
        if len(vectors) < len(samples) or any(len(each) != width for each in vectors):
            given = f"rows of {len(vectors[0])}" if len(vectors) == len(samples) else "an image"
            raise UserError(
                f"This model takes {width} features a sample, and was given {given}. Give [n, {width}]."
            )
        return True

    def _reduced(self, extractor: Any, image: Picture, number: int | None = None) -> Any:
        """The features of an image's objects, or else the pixels that the backbone takes. Given features stay."""
        if extractor is None:
            return image
        if self._card.objects and self._card.objects.symbols:
            if not isinstance(scene := single(image), SymbolicScene):
                raise UserError("This model takes symbols. Give a folder with scenes.csv and objects.csv.")
            return extractor([scene])[0]
        opened = open_image(image, number, self._card.greys)
        return extractor([opened])[0] if self._card.objects else self._card.preprocessing.resize(opened)

    def _features(self, reduced: list[Any]) -> Inputs:
        if self._card.objects:
            features = {kind: np.concatenate([each[kind] for each in reduced]) for kind in reduced[0]}
        elif reduced[0].ndim == 1:
            features = {"pooled": np.stack(reduced)}
        else:
            features = self._extractor(np.ascontiguousarray(np.stack(reduced)))[0]
        wanted = (kind for kind in features if kind in self._card.shapes)
        return {kind: torch.from_numpy(features[kind]).float() for kind in wanted}


def _unknown_among(objects: Sequence[SeenObject]) -> int:
    return sum(UNKNOWN in each.concepts.values() for each in objects)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts) if parts else np.zeros((0, 0), np.float32)
