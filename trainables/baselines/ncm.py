"""Nearest class mean on frozen features: a reference without training, concepts or a buffer."""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from trainables.method import Method, MethodConfig
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary


class NCMConfig(MethodConfig):
    normalise: bool = Field(True, description="Scale features and means to unit length: the cosine distance.")


class NearestClassMean(Method):
    """A logit is x·m - |m|² / 2, which ranks the class means m by their distance from x."""

    Config = NCMConfig
    version = 1
    kinds = ("classes",)
    streams = ("blurry", "one_pass")
    config: NCMConfig
    sums: Tensor
    """[K, d]"""
    counts: Tensor
    """[K]"""

    def __init__(self, config: NCMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("sums", torch.zeros(0, shapes["pooled"][0]))
        self.register_buffer("counts", torch.zeros(0))

    def grow(self, vocabulary: Vocabulary) -> None:
        new = len(vocabulary.outputs) - len(self.counts)
        self.sums, self.counts = pad(self.sums, (0, 0, 0, new)), pad(self.counts, (0, new))

    def end_task(self, task: Task) -> None:
        for chunk in task.train.chunks():
            members = one_hot(torch.from_numpy(chunk.labels), len(self.counts)).to(self.sums)
            self.sums += members.T @ self._scaled(chunk.inputs()["pooled"])
            self.counts += members.sum(0)

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        self.sums, self.counts = self.sums[classes], self.counts[classes]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        means = self._scaled(self.sums / self.counts.clamp(min=1)[:, None])
        logits = self._scaled(inputs["pooled"]) @ means.T - means.square().sum(1) / 2
        is_to_come = (
            self.counts == 0
        ) & self.counts.any()  # A blurry stream has every output from the start.
        return Prediction(torch.where(is_to_come, logits.amin(1, keepdim=True) - 1, logits))

    def _scaled(self, vectors: Tensor) -> Tensor:
        return normalize(vectors, dim=1) if self.config.normalise else vectors
