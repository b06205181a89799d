"""Elastic weight consolidation (Kirkpatrick et al. 2017) for classes, with SGD, a schedule and named losses."""

from collections.abc import Mapping
from functools import partial

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm, pad

from trainables import (
    Inputs,
    Method,
    MethodConfig,
    Phase,
    Prediction,
    Step,
    Task,
    Vocabulary,
    shuffled_batches,
)


class EWC(Method):
    class Config(MethodConfig):
        strength: float = Field(1.0, ge=0, description="How firmly important weights keep their values.")
        epochs: int = Field(10, ge=1)
        lr: float = Field(0.01, gt=0)

    kinds = ("classes",)
    anchor: Tensor
    fisher: Tensor

    def __init__(self, config: Config, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.weight = nn.Parameter(torch.zeros(0, shapes["pooled"][0]))
        self.register_buffer("anchor", self.weight.detach().clone())
        self.register_buffer("fisher", self.weight.detach().clone())

    def grow(self, vocabulary: Vocabulary) -> None:
        rows = (0, 0, 0, len(vocabulary.outputs) - len(self.weight))
        self.weight = nn.Parameter(pad(self.weight.detach(), rows))
        self.anchor, self.fisher = pad(self.anchor, rows), pad(self.fisher, rows)

    def begin_task(self, task: Task) -> list[Phase]:
        phase = Phase(
            self.parameters(),
            self.config.epochs,
            self.config.lr,
            partial(shuffled_batches, task.train, 32),
            self.loss,
            optimizer=partial(torch.optim.SGD, momentum=0.9),
            scheduler=partial(torch.optim.lr_scheduler.CosineAnnealingLR, T_max=self.config.epochs),
        )
        return [phase]

    def loss(self, step: Step) -> dict[str, Tensor]:
        return {
            "classes": cross_entropy(step.gather(self.predict(step.inputs).logits), step.labels),
            "consolidation": self.config.strength
            / 2
            * (self.fisher * (self.weight - self.anchor).square()).sum(),
        }

    def end_task(self, task: Task) -> None:
        for chunk in task.train.chunks():  # A softmax layer's diagonal Fisher information is p (1 - p) x².
            chances, features = (
                self.predict(inputs := chunk.inputs()).logits.softmax(1),
                self.features(inputs),
            )
            self.fisher += (chances * (1 - chances)).T @ features.square() / len(task.train)
        self.anchor = self.weight.detach().clone()

    def features(self, inputs: Inputs) -> Tensor:
        return layer_norm(inputs["pooled"], inputs["pooled"].shape[1:])

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return Prediction(self.features(inputs) @ self.weight.T)
