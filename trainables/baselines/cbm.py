"""A concept bottleneck model (Koh et al. 2020) whose two layers grow; with all concepts upfront, ICIAP."""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from trainables.baselines.bottleneck import Bottleneck, BottleneckConfig, grown
from trainables.method import MethodConfig, Needs, Phase, Step, Task, Vocabulary
from trainables.parts.concept_losses import weighted_bce
from trainables.samples import Inputs, Samples


class Loss(MethodConfig):
    concepts: float = Field(
        1.0, ge=0, description="The weight of the concepts' weighted BCE in joint training."
    )


class CBMConfig(BottleneckConfig):
    training: Literal["joint", "sequential"] = Field(
        "joint",
        description="`sequential` trains the concepts first, then the classes on their frozen logits.",
    )
    all_concepts: bool = Field(False, description="Know the concepts of later classes from the start: ICIAP.")
    loss: Loss = Loss()


class CBM(Bottleneck):
    """Features are centred and divided by one number, both from the first experience, to condition the fit."""

    Config = CBMConfig
    version = 1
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

    def begin_task(self, task: Task) -> list[Phase]:
        if task.index == 0:
            self._measure(task.train)
        if self.config.training == "joint":
            return [self.phase(task, self.parameters(), self._joint_loss)]
        return [
            self.phase(task, [self.concept_weight, self.concept_bias], self._concept_loss),
            self.phase(task, [self.class_weight, self.class_bias], self._class_loss),
        ]

    def scores(self, inputs: Inputs) -> Tensor:
        return linear((inputs["pooled"] - self.centre) / self.spread, self.concept_weight, self.concept_bias)

    def class_layer(self) -> tuple[Tensor, Tensor]:
        return self.class_weight, self.class_bias

    def _measure(self, samples: Samples) -> None:
        sums = [chunk.inputs()["pooled"].sum(0) for chunk in samples.chunks()]
        self.centre = torch.stack(sums).sum(0) / len(samples)
        squares = [(chunk.inputs()["pooled"] - self.centre).square().sum(0) for chunk in samples.chunks()]
        self.spread = (torch.stack(squares).sum(0).mean() / len(samples)).sqrt().clamp(min=1e-8)

    def _joint_loss(self, step: Step) -> dict[str, Tensor]:
        scores, weight = self.scores(step.inputs), self.config.loss.concepts
        return {
            "classes": self._class_loss(step, scores),
            "concepts": weight * self._concept_loss(step, scores),
        }

    def _concept_loss(self, step: Step, scores: Tensor | None = None) -> Tensor:
        scores = self.scores(step.inputs) if scores is None else scores
        return step.gather(weighted_bce(scores, step.local(step.samples.concept_labels(self.table)))).mean()

    def _class_loss(self, step: Step, scores: Tensor | None = None) -> Tensor:
        scores = self.scores(step.inputs).detach() if scores is None else scores
        return cross_entropy(step.gather(linear(scores, *self.class_layer())).float(), step.labels)
