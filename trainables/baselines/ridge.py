"""Ridge regression on frozen features, without concepts or a buffer. It equals a fit to all data so far."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from trainables.method import Method, MethodConfig
from trainables.parts.class_sums import ClassSums
from trainables.parts.scaling import damped_scale
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary


class RidgeConfig(MethodConfig):
    alpha: float = Field(1.0, gt=0, description="The penalty, as a multiple of one sample's total variance.")
    standardise: bool = Field(False, description="Scale each feature to unit variance first.")
    damping: float = Field(
        0.01, ge=0, description="The share of the mean spread that is added to each feature's."
    )


class Ridge(Method):
    """One classifier for each binary task, fitted to that task alone; or one for each class against the rest.

    Classes are fitted from running sums, which gives exactly the fit to all the data so far.
    """

    Config = RidgeConfig
    version = 1
    only_for_learning = ("statistics",)
    streams = ("blurry", "one_pass")
    config: RidgeConfig
    weight: Tensor
    bias: Tensor

    def __init__(self, config: RidgeConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("weight", torch.zeros(0, shapes["pooled"][0]))
        self.register_buffer("bias", torch.zeros(0))
        self.statistics: ClassSums | None = None

    def grow(self, vocabulary: Vocabulary) -> None:
        new = len(vocabulary.outputs) - len(self.bias)
        self.weight = torch.nn.functional.pad(self.weight, (0, 0, 0, new))
        self.bias = torch.nn.functional.pad(self.bias, (0, new))
        if vocabulary.kind == "classes":
            self.statistics = self.statistics or ClassSums(self.weight.shape[1])
            self.statistics.grow(len(vocabulary.outputs))

    def end_task(self, task: Task) -> None:
        if self.statistics:
            for chunk in task.train.chunks():
                self.statistics.add(chunk.inputs()["pooled"], torch.from_numpy(chunk.labels))
            self.weight[:], self.bias[:] = self._fit_classes(self.statistics)
            return
        for index in np.unique(task.train.tasks):
            self.weight[index], self.bias[index] = self._fit(task.train[task.train.tasks == index])

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        assert self.statistics
        self.statistics.drop(
            ((c.inputs()["pooled"], torch.from_numpy(c.labels)) for c in samples.chunks()), classes
        )
        self.weight, self.bias = self.weight[classes], self.bias[classes]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return Prediction(inputs["pooled"] @ self.weight.T + self.bias)

    def _scale(self, spread: Tensor) -> Tensor:
        config = self.config
        return damped_scale(spread, config.damping) if config.standardise else torch.ones_like(spread)

    def _fit_classes(self, statistics: ClassSums) -> tuple[Tensor, Tensor]:
        """The weight [K, d] and bias [K], for targets of 1 in the class and -1 outside it."""
        total, mean, scatter = statistics.counts.sum(), statistics.mean, statistics.scatter()
        scale = self._scale((scatter.diagonal().clamp(min=0) / total).sqrt())
        scatter *= scale.outer(scale)
        scatter.diagonal().add_(self.config.alpha * scatter.trace() / total + 1e-12)
        covariances = 2 * (statistics.sums - statistics.counts.outer(mean)) * scale
        weight = torch.linalg.solve(scatter, covariances.T).T * scale
        return weight, 2 * statistics.counts / total - 1 - weight @ mean

    def _fit(self, samples: Samples) -> tuple[Tensor, Tensor]:
        features = samples.inputs()["pooled"].double()
        targets = torch.from_numpy(2.0 * samples.labels - 1).to(features.device)
        mean, spread = features.mean(0), features.std(0, correction=0)
        scale = self._scale(spread)
        centred = (features - mean) * scale
        penalty = self.config.alpha * centred.square().sum(1).mean() + 1e-12
        # With fewer samples than features, the dual system is the small one.
        gram = centred @ centred.T
        gram.diagonal().add_(penalty)
        weight = centred.T @ torch.linalg.solve(gram, targets - targets.mean()) * scale
        return weight, targets.mean() - mean @ weight
