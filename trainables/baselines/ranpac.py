"""RanPAC (McDonnell et al. 2023), without its adapters: ridge regression on a fixed random ReLU projection."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot, pad

from trainables.method import Method, MethodConfig, Needs
from trainables.parts.running_ridge import ROWS_AT_ONCE, RunningRidge, ridge_path
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary

PENALTIES = [10.0**power for power in range(-8, 9)]
_HELD_OUT = 0.2
_ROUNDING = 1e-5


class RanPACConfig(MethodConfig):
    units: int = Field(10_000, ge=1, le=50_000, description="The width of the projection.")
    penalty: float | None = Field(
        None, gt=0, description="The default is chosen on a fifth of each task's training data, held out."
    )


class RanPAC(Method):
    """Each binary task is fitted alone, to targets of 1 and -1."""

    Config = RanPACConfig
    version = 1
    only_for_learning = ("ridge",)
    streams = ("blurry",)  # One small step has too few samples to choose the penalty on.
    config: RanPACConfig
    projection: Tensor
    """[d, units]"""
    weight: Tensor
    """[units, outputs]"""

    def __init__(self, config: RanPACConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("projection", torch.randn(shapes["pooled"][0], config.units))
        self.register_buffer("weight", torch.zeros(config.units, 0))
        self.ridge, self.binary = RunningRidge(config.units), False

    @classmethod
    def needs(cls, config: RanPACConfig) -> Needs:
        return Needs(gpu=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        self.binary = vocabulary.kind == "binary"
        self.weight = pad(self.weight, (0, len(vocabulary.outputs) - self.weight.shape[1]))

    def end_task(self, task: Task) -> None:
        rng = task.random("held out")
        if not self.binary:
            self.weight = self._fit(self.ridge, task.train, rng)
            return
        for index in np.unique(task.train.tasks):
            samples = task.train[task.train.tasks == index]
            self.weight[:, index] = self._fit(self._new_ridge(), samples, rng)[:, 0]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return Prediction((inputs["pooled"] @ self.projection).relu_() @ self.weight)

    def bytes_learned(self, samples: int) -> int:
        return 0 if self.binary else self.ridge.bytes_after(samples, self.weight.shape[1])

    def _fit(self, ridge: RunningRidge, samples: Samples, rng: np.random.Generator) -> Tensor:
        precision = self._added(ridge, samples).precision
        return ridge.solve(self.config.penalty or self._penalty(samples, rng, precision))

    def _penalty(self, samples: Samples, rng: np.random.Generator, precision: torch.dtype) -> float:
        """The one with the least squared error on the held-out samples, after a fit to the task's others.

        Each costs a solve, so they are tried from the largest down, until the error has risen twice.
        """
        order, count = rng.permutation(len(samples)), max(1, round(_HELD_OUT * len(samples)))
        if count == len(samples):
            return PENALTIES[-1]
        fitted, held_out = samples[order[count:]], list(map(self._rows, samples[order[:count]].chunks()))
        solve = self._by_penalty(fitted, precision)
        errors: dict[float, float] = {}
        for penalty in reversed(PENALTIES):
            weight = solve(penalty)
            errors[penalty] = sum(
                (rows @ weight - true).double().square().sum().item() for rows, true in held_out
            )
            best = min(errors, key=errors.__getitem__)
            if errors[penalty] > errors[best] * (1 + _ROUNDING) and penalty < best / 50:
                break
        return best

    def _by_penalty(self, samples: Samples, precision: torch.dtype) -> Callable[[float], Tensor]:
        if len(samples) > min(ROWS_AT_ONCE, self.config.units):
            return self._added(self._new_ridge(), samples).solve
        rows, targets = self._rows(samples)
        return ridge_path(rows.to(precision), targets)

    def _new_ridge(self) -> RunningRidge:
        return RunningRidge(self.config.units).to(self.weight.device)

    def _added(self, ridge: RunningRidge, samples: Samples) -> RunningRidge:
        for chunk in samples.chunks(ROWS_AT_ONCE):
            ridge.add(*self._rows(chunk))
        return ridge

    def _rows(self, samples: Samples) -> tuple[Tensor, Tensor]:
        labels = torch.from_numpy(samples.labels)
        targets = 2 * labels[:, None] - 1 if self.binary else one_hot(labels, self.weight.shape[1])
        return (samples.inputs()["pooled"] @ self.projection).relu_(), targets.to(self.weight)
