"""Ridge regression on frozen features: a closed-form reference without concepts, a buffer or forgetting."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from trainables.method import Method, MethodConfig, Prediction, Task, Vocabulary
from trainables.samples import Inputs, Samples


class RidgeConfig(MethodConfig):
    alpha: float = Field(1.0, gt=0, description="The penalty, as a multiple of one sample's total variance.")
    standardise: bool = Field(False, description="Scale each feature to unit variance first.")


class Ridge(Method):
    """One classifier for each binary task, fitted to that task alone."""

    Config = RidgeConfig
    kinds = ("binary",)
    config: RidgeConfig
    weight: Tensor
    bias: Tensor

    def __init__(self, config: RidgeConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("weight", torch.zeros(0, shapes["pooled"][0]))
        self.register_buffer("bias", torch.zeros(0))

    def grow(self, vocabulary: Vocabulary) -> None:
        new = len(vocabulary.outputs) - len(self.bias)
        self.weight = torch.nn.functional.pad(self.weight, (0, 0, 0, new))
        self.bias = torch.nn.functional.pad(self.bias, (0, new))

    def end_task(self, task: Task) -> None:
        for index in np.unique(task.train.tasks):
            self.weight[index], self.bias[index] = self._fit(task.train[task.train.tasks == index])

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return Prediction(inputs["pooled"] @ self.weight.T + self.bias)

    def _fit(self, samples: Samples) -> tuple[Tensor, Tensor]:
        features = samples.inputs()["pooled"].double()
        targets = torch.from_numpy(2.0 * samples.labels - 1).to(features.device)
        mean, spread = features.mean(0), features.std(0, correction=0)
        scale = (
            1 / (spread + 0.01 * spread.mean() + 1e-12) if self.config.standardise else torch.ones_like(mean)
        )
        centred = (features - mean) * scale
        penalty = self.config.alpha * centred.square().sum(1).mean() + 1e-12
        # With fewer samples than features, the dual system is the small one.
        gram = centred @ centred.T
        gram.diagonal().add_(penalty)
        weight = centred.T @ torch.linalg.solve(gram, targets - targets.mean()) * scale
        return weight, targets.mean() - mean @ weight
