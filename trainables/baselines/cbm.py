"""A concept bottleneck model (Koh et al. 2020) whose two layers grow; with all concepts upfront, ICIAP."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from trainables.baselines.bottleneck import Bottleneck, BottleneckConfig, grown
from trainables.method import MethodConfig, Needs
from trainables.parts.class_gaussians import ClassGaussians
from trainables.parts.concept_losses import weighted_bce
from trainables.parts.corrections import partly_set
from trainables.parts.known_labels import class_labels
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Step, Task, Vocabulary

_SURE = 3.0
"""The logit of a concept that is corrected in training: a probability of 0.95."""


class Loss(MethodConfig):
    concepts: float = Field(
        1.0, ge=0, description="The weight of the concepts' weighted BCE in joint training."
    )
    corrected: float = Field(
        1.0, ge=0, description="The weight of the classes' loss on corrected concepts. The papers have none."
    )


class Replay(MethodConfig):
    drawn: int = Field(
        0,
        ge=0,
        le=65_536,
        description="Samples a step from the classes' means and covariance. Features are then whitened.",
    )


class CBMConfig(BottleneckConfig):
    training: Literal["joint", "sequential"] = Field(
        "joint",
        description="`sequential` trains the concepts first, then the classes on their frozen logits.",
    )
    all_concepts: bool = Field(False, description="Know the concepts of later classes from the start: ICIAP.")
    shrinkage: float = Field(
        1.0, ge=1e-3, description="For `replay.drawn`: added to each variance, as a multiple of their mean."
    )
    loss: Loss = Loss()
    replay: Replay = Replay()


@dataclass(frozen=True)
class _Scored:
    """Samples after the concept layer."""

    scores: Tensor
    """[n, C]"""
    labels: Tensor
    """[n, C] Of the concepts."""
    classes: Tensor
    """[n]"""


class CBM(Bottleneck):
    """Features are centred and divided by one number, both from the first experience, to condition the fit.

    Left alone, the class layer reads whatever tells classes apart, even in concepts that no class has. So it also
    learns from corrected concepts (Espinosa Zarlenga et al. 2022), and from each class's own labels.
    """

    Config = CBMConfig
    version = 2
    streams = ("blurry", "one_pass")
    config: CBMConfig
    centre: Tensor
    spread: Tensor

    def __init__(self, config: CBMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        (width,) = shapes["pooled"]
        self.concept_weight = nn.Parameter(torch.zeros(0, width))
        self.concept_bias = nn.Parameter(torch.zeros(0))
        self.class_weight = nn.Parameter(torch.zeros(0, 0))
        self.class_bias = nn.Parameter(torch.zeros(0))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(()))
        self.gaussians = ClassGaussians(width, config.shrinkage) if config.replay.drawn else None

    @classmethod
    def needs(cls, config: CBMConfig) -> Needs:
        return Needs(concepts=True, all_concepts=config.all_concepts)

    def grow(self, vocabulary: Vocabulary) -> None:
        super().grow(vocabulary)
        (classes, concepts), width = self.table.shape, len(self.centre)
        fresh = torch.empty(concepts, width).uniform_(-(width**-0.5), width**-0.5)
        self.concept_weight = nn.Parameter(grown(self.concept_weight, fresh))
        self.concept_bias = nn.Parameter(grown(self.concept_bias, torch.zeros(concepts)))
        self.class_weight = nn.Parameter(grown(self.class_weight, torch.zeros(classes, concepts)))
        self.class_bias = nn.Parameter(grown(self.class_bias, torch.zeros(classes)))
        if self.gaussians:
            self.gaussians.sums.grow(classes)

    def begin_task(self, task: Task) -> list[Phase]:
        if task.index == 0 and not task.part:
            self._measure(task.train)
        by_class = class_labels(task.train + self.buffer.recall(task), self.table)
        if self.config.training == "joint":
            phases = [self.phase(task, self.parameters(), partial(self._joint_loss, by_class))]
        else:
            concept_layer = self.concept_weight, self.concept_bias
            class_layer = self.class_weight, self.class_bias
            phases = [
                self.phase(task, concept_layer, partial(self._concept_phase_loss, by_class)),
                self.phase(task, class_layer, partial(self._class_phase_loss, by_class)),
            ]
        if not self.gaussians:
            return phases
        return [_starting_with(partial(self.gaussians.measure, task.train), phases[0]), *phases[1:]]

    def scores(self, inputs: Inputs) -> Tensor:
        pooled = inputs["pooled"]
        features = self.gaussians(pooled) if self.gaussians else (pooled - self.centre) / self.spread
        return linear(features, self.concept_weight, self.concept_bias)

    def class_layer(self) -> tuple[Tensor, Tensor]:
        return self.class_weight, self.class_bias

    def _measure(self, samples: Samples) -> None:
        sums = [chunk.inputs()["pooled"].sum(0) for chunk in samples.chunks()]
        self.centre = torch.stack(sums).sum(0) / len(samples)
        squares = [(chunk.inputs()["pooled"] - self.centre).square().sum(0) for chunk in samples.chunks()]
        self.spread = (torch.stack(squares).sum(0).mean() / len(samples)).sqrt().clamp(min=1e-8)

    def _scored(self, by_class: Tensor, step: Step) -> list[_Scored]:
        """The whole batch, and any drawn samples. `by_class` [K, C] are the labels that hold for a whole class."""
        scores = step.gather(self.scores(step.inputs))
        batch = _Scored(scores, step.samples.concept_labels(self.table), step.labels)
        if not self.gaussians:
            return [batch]
        features, classes = self.gaussians.drawn(self.config.replay.drawn, step.rng)
        scores = linear(features, self.concept_weight, self.concept_bias)
        return [batch, _Scored(scores, by_class[classes], classes)]

    def _joint_loss(self, by_class: Tensor, step: Step) -> dict[str, Tensor]:
        parts = self._scored(by_class, step)
        concepts = self.config.loss.concepts * _concept_loss(parts)
        return {**self._class_losses(parts, by_class, step.rng), "concepts": concepts}

    def _concept_phase_loss(self, by_class: Tensor, step: Step) -> Tensor:
        return _concept_loss(self._scored(by_class, step))

    def _class_phase_loss(self, by_class: Tensor, step: Step) -> dict[str, Tensor]:
        parts = [replace(part, scores=part.scores.detach()) for part in self._scored(by_class, step)]
        return self._class_losses(parts, by_class, step.rng)

    def _class_losses(
        self, parts: list[_Scored], by_class: Tensor, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        terms = {"classes": torch.stack([self._errors(part.scores, part.classes) for part in parts]).sum()}
        if weight := self.config.loss.corrected:
            batch = parts[0]
            corrected = _made_sure(batch.scores, partly_set(batch.labels, rng))
            listed = _made_sure(torch.zeros_like(by_class), by_class)
            classes = torch.arange(len(listed), device=listed.device)
            terms["corrected"] = weight * (
                self._errors(corrected, batch.classes) + self._errors(listed, classes)
            )
        return terms

    def _errors(self, scores: Tensor, classes: Tensor) -> Tensor:
        return cross_entropy(linear(scores, *self.class_layer()).float(), classes)


def _concept_loss(parts: list[_Scored]) -> Tensor:
    return torch.stack([weighted_bce(part.scores, part.labels).mean() for part in parts]).sum()


def _made_sure(scores: Tensor, labels: Tensor) -> Tensor:
    """`scores` [n, C], at least `_SURE` on the side of each label that is not NaN."""
    on, off = scores.clamp(min=_SURE), scores.clamp(max=-_SURE)
    return torch.where(labels == 1, on, torch.where(labels == 0, off, scores))


def _starting_with(prepare: Callable[[], None], phase: Phase) -> Phase:
    """`prepare` waits for the first epoch, because it fits to labels, which an untrained model must not."""
    once = cache(prepare)

    def batches(rng: np.random.Generator) -> Iterator[Samples]:
        once()
        yield from phase.batches(rng)

    return replace(phase, batches=batches)
