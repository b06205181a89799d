"""LaBo (Yang et al. 2023), without its submodular choice of concepts."""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from trainables.baselines.bottleneck import AlignedBottleneck, BottleneckConfig, grown
from trainables.samples import Inputs
from trainables.task import Phase, Step, Task, Vocabulary

LOGIT_SCALE = 100.0


class LaBoConfig(BottleneckConfig):
    lr: float = Field(1e-2, gt=0, description="Adam's learning rate.")
    similarity: Literal["cosine", "dot"] = Field(
        "dot", description="Plain dot products, as its authors take, or those of unit vectors."
    )
    start: float = Field(1.0, ge=0, description="What a class's own concepts start at, before the softmax.")


class LaBo(AlignedBottleneck):
    """A class's logit is a weighted mean of image-text similarities. The weights start from its own concepts."""

    Config = LaBoConfig
    version = 2
    config: LaBoConfig

    def __init__(self, config: LaBoConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.association = nn.Parameter(torch.zeros(0, 0))

    def grow(self, vocabulary: Vocabulary) -> None:
        super().grow(vocabulary)
        if self.config.similarity == "dot" and vocabulary.concept_text is not None:
            self.concept_text = vocabulary.concept_text.float()
        self.association = nn.Parameter(grown(self.association, self.config.start * self.table))

    def begin_task(self, task: Task) -> list[Phase]:
        self.learn_from_teacher(task)
        return [self.phase(task, [self.association], self._loss)]

    def end_task(self, task: Task) -> None:
        train = task.train + self.buffer.recall(task)
        self.centre, self.spread = self.tabulate(train, self.scores).statistics()
        super().end_task(task)

    def scores(self, inputs: Inputs) -> Tensor:
        lengths = self.embedded(inputs).norm(dim=1, keepdim=True) if self.config.similarity == "dot" else 1
        return self.similarities(inputs) * lengths

    def class_layer(self) -> tuple[Tensor, None]:
        return LOGIT_SCALE * self.association.softmax(1), None

    def phrase_logits(self, inputs: Inputs, text: Tensor) -> Tensor:
        return normalize(self.embedded(inputs), dim=1) @ normalize(text, dim=1).T

    def concept_logits(self, scores: Tensor) -> Tensor:
        return (scores - self.centre) / self.spread

    def _loss(self, step: Step) -> Tensor:
        with torch.autocast(step.labels.device.type, enabled=False):
            logits = self.scores(step.inputs) @ self.class_layer()[0].T
        return cross_entropy(step.gather(logits), step.labels)
