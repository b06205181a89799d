"""`grounded`: the model is a function of running sums, so the order of experiences cannot change it."""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import linear, normalize

from datagen.common.errors import UserError
from datagen.common.keys import random_stream
from trainables.grounded.classes import fit_classes
from trainables.grounded.concepts import NOISE, Detectors
from trainables.grounded.described import expected_means
from trainables.grounded.expansion import Expansion
from trainables.grounded.sums import LabelSums
from trainables.method import Method, MethodConfig, Needs
from trainables.parts.corrections import aligned_weights
from trainables.parts.label_evidence import LabelEvidence
from trainables.parts.teacher_map import teacher_map
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary

CERTAIN = 5.0
"""A concept that a user has set has a logit at least this far on that side of 0."""
_DOUBT = 2.0
"""More than 1 favours a described class, which would otherwise lose most of its images to learned ones."""


class GroundedConfig(MethodConfig):
    k: int | None = Field(
        5, ge=1, description="The most concepts that decide a class; null for its whole list."
    )
    shrinkage: float = Field(
        4.0,
        ge=1e-3,
        description="How firmly a concept keeps to its phrase, as a multiple of the mean variance.",
    )
    by_phrase: float = Field(
        0,
        ge=0,
        le=1,
        description="The share of a concept's direction that stays its phrase, whatever the labels.",
    )
    by_class: float = Field(
        0, ge=0, le=1, description="The share of a concept's logit that comes from the classes that list it."
    )
    class_shrinkage: float = Field(
        1.0,
        ge=1e-3,
        description="For `by_class`: added to each variance, as a multiple of their mean.",
    )
    units: int = Field(
        0,
        ge=0,
        le=10_000,
        description="Also read so many random nonlinear features. Thousands pay with hundreds of images a class.",
    )
    pairs: int = Field(
        5,
        ge=1,
        le=1000,
        description="A class's weights are fitted on so many pairs of points around its mean.",
    )
    penalty: float = Field(3.0, gt=0, description="Keeps a class's weights alike.")
    interventions: Literal["aligned", "replaced"] = Field(
        "aligned",
        description="A set concept acts alike on all classes that list it, or through each one's own weight.",
    )


class Grounded(Method):
    """A class's logit is a bias plus, for each of its concepts, a weight times that concept's logit."""

    Config = GroundedConfig
    version = 2
    kinds = ("classes",)
    learns_descriptions = True
    only_for_learning = ("sums",)
    streams = ("blurry", "one_pass")
    config: GroundedConfig
    table: Tensor
    text: Tensor
    weight: Tensor
    """[K, C]"""
    bias: Tensor

    def __init__(self, config: GroundedConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.expansion = Expansion(shapes["pooled"][0], config.units)
        self.sums = LabelSums(self.expansion.width)
        self.detectors = Detectors(config.by_class, config.by_phrase, teacher_map(shapes), config.units)
        self.evidence = LabelEvidence()
        self.classes: tuple[str, ...] = ()
        for name in ("table", "text", "weight", "bias"):
            self.register_buffer(name, torch.zeros(0), persistent=name in ("weight", "bias"))

    @classmethod
    def needs(cls, config: GroundedConfig) -> Needs:
        return Needs(concepts=True, text=True, aligned=True, takes_teacher=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        assert vocabulary.table is not None and vocabulary.concept_text is not None
        self.classes, self.table, self.text = vocabulary.outputs, vocabulary.table, vocabulary.concept_text
        self.sums.make_room(*self.table.shape)
        self.evidence.grow(self.table)
        self.detectors.start(self.text, len(self.table))
        self.weight, self.bias = normalize(self.table, p=1, dim=1), self.table.new_zeros(len(self.table))

    def end_task(self, task: Task) -> None:
        if self.detectors.teacher:
            self.detectors.teacher.learn(task)
        for chunk in task.train.chunks():
            self.sums.add_labelled(*self._rows(chunk))
        self.evidence.add(task.train, self.table)
        means, misses = self.sums.class_means, None
        if (is_described := self.sums.counts == 0).any():
            lists = normalize(self.table @ self.detectors.phrases(self.text), dim=1).double()
            means[is_described], misses = expected_means(lists, means, is_described)
        self.detectors.fit(self.sums, self.text, self.config.shrinkage)
        if self.config.by_class:
            self.detectors.fit_by_class(self.sums, self.config.class_shrinkage, means, self.table)
        features, classes = self._imagined(means, misses)
        concepts = self.detectors(features)
        self.weight, self.bias = fit_classes(
            concepts, classes, self.table, self.config.k, self.config.penalty
        )

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        if self.detectors.teacher:
            raise UserError(
                "This model's teacher has seen images of those classes, which cannot be taken out of its map. "
                "Run its sweep again without them."
            )
        self.sums.drop_labelled(list(map(self._rows, samples.chunks())), classes, concepts)
        self.evidence.drop(classes, concepts)

    def _rows(self, samples: Samples) -> tuple[Tensor, Tensor, Tensor]:
        """Their features, classes and concept labels."""
        features = self.expansion(samples.inputs()["pooled"])
        return features, torch.from_numpy(samples.labels), samples.concept_labels(self.table)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.predictor(inputs)(interventions)

    def predictor(self, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        concepts = self._concepts(inputs)

        def predict(interventions: Tensor | None) -> Prediction:
            gains, weight = self._corrections(concepts, interventions)
            logits = linear(concepts, self.weight, self.bias) + gains @ weight.T
            return Prediction(logits + self.evidence.logits(interventions), concepts)

        return predict

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        concepts = self._concepts(inputs)
        gains, weight = self._corrections(concepts, interventions)
        return (
            concepts * self.weight[output]
            + gains * weight[output]
            + self.evidence.shares(interventions, output)
        )

    def _corrections(self, concepts: Tensor, interventions: Tensor | None) -> tuple[Tensor, Tensor]:
        """What the set concepts' logits gain [n, C], and the weights [K, C] through which that acts."""
        gains = _corrected(concepts, self.evidence.others(interventions)) - concepts
        if interventions is None or self.config.interventions == "replaced":
            return gains, self.weight
        return gains, aligned_weights(self.weight, self.table)

    def class_weights(self) -> Tensor:
        return self.weight

    def phrase_logits(self, inputs: Inputs, text: Tensor) -> Tensor:
        """As for a concept that no image so far has had: the ridge takes out what the known classes vary in."""
        directions = self.detectors.phrases(text).double().T
        if not self.detectors.teacher:  # Its map has done so already.
            covariance = self.sums.covariance(self.config.shrinkage)
            directions = torch.linalg.solve(covariance, directions) * self.sums.variance
        return self.expansion(inputs["pooled"]) @ directions.float()

    def _concepts(self, inputs: Inputs) -> Tensor:
        return self.detectors(self.expansion(inputs["pooled"]))

    def _imagined(self, means: Tensor, misses: Tensor | None) -> tuple[Tensor, Tensor]:
        """Features and labels, drawn around each class's mean. A class's draws depend on its name alone.

        The mean of a class without images is a guess, so its draws also spread as the `misses` [m, d] do.
        """
        pairs = self.config.pairs
        root = torch.linalg.cholesky(self.sums.covariance(NOISE, within_classes=True))
        draws = [random_stream(0, "imagined", name).normal(size=(pairs, len(root))) for name in self.classes]
        noise = torch.from_numpy(np.stack(draws)).to(root) @ root.T
        for row in (self.sums.counts == 0).nonzero()[:, 0].tolist():
            assert misses is not None
            mix = random_stream(0, "guessed", self.classes[row]).normal(size=(pairs, len(misses)))
            noise[row] += _DOUBT * torch.from_numpy(mix).to(root) @ misses / len(misses) ** 0.5
        features = means[:, None] + torch.cat([noise, -noise], 1)
        return features.flatten(0, 1).float(), torch.arange(len(means), device=root.device).repeat_interleave(
            2 * pairs
        )


def _corrected(concepts: Tensor, interventions: Tensor | None) -> Tensor:
    if interventions is None:
        return concepts
    on, off = concepts.clamp(min=CERTAIN), concepts.clamp(max=-CERTAIN)
    return torch.where(interventions == 1, on, torch.where(interventions == 0, off, concepts))
