"""A head trained by gradient descent: alone, with experience replay, and as DER++ (Buzzega et al. 2020)."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, linear, normalize, pad

from trainables.method import Method, MethodConfig, shuffled_batches
from trainables.parts.replay import Reservoir
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Prediction, Step, Task, Vocabulary


class FinetuneConfig(MethodConfig):
    hidden: int = Field(
        0, ge=0, description="Units of a hidden layer. Without one, binary tasks share nothing."
    )
    epochs: int = Field(10, ge=1, description="Epochs for each task.")
    batch_size: int = Field(
        32, ge=1, description="New samples in a batch. As many are replayed for each term."
    )
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate.")
    weight_decay: float = Field(0, ge=0, description="Adam's weight decay.")


class Buffer(MethodConfig):
    size: int = Field(200, ge=0, description="How many earlier samples are kept.")


class ReplayConfig(FinetuneConfig):
    buffer: Buffer = Buffer()


class DarkConfig(ReplayConfig):
    alpha: float = Field(0.1, ge=0, description="The weight of the squared error on remembered logits.")
    beta: float = Field(0.5, ge=0, description="The weight of the loss on remembered labels.")


class Finetune(Method):
    """The floor, or with `setting: joint` the ceiling. It reads features scaled to a mean square of 1."""

    Config: ClassVar[type[MethodConfig]] = FinetuneConfig
    version = 1
    streams: ClassVar[tuple[Literal["blurry", "one_pass"], ...]] = ("blurry", "one_pass")
    config: FinetuneConfig

    def __init__(self, config: FinetuneConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        (width,) = shapes["pooled"]
        self.body = nn.Sequential(*([nn.Linear(width, config.hidden), nn.ReLU()] if config.hidden else []))
        self.weight = nn.Parameter(torch.zeros(0, config.hidden or width))
        self.bias = nn.Parameter(torch.zeros(0))
        self.binary = False

    def grow(self, vocabulary: Vocabulary) -> None:
        new, self.binary = len(vocabulary.outputs) - len(self.bias), vocabulary.kind == "binary"
        self.weight = nn.Parameter(pad(self.weight.detach(), (0, 0, 0, new)))
        self.bias = nn.Parameter(pad(self.bias.detach(), (0, new)))

    def begin_task(self, task: Task) -> list[Phase]:
        config, batches = self.config, partial(self._batches, task)
        return [Phase(self.parameters(), config.epochs, config.lr, batches, self._loss, config.weight_decay)]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        features = normalize(inputs["pooled"], dim=1) * math.sqrt(inputs["pooled"].shape[1])
        return Prediction(linear(self.body(features), self.weight, self.bias))

    def _batches(self, task: Task, rng: np.random.Generator) -> Iterator[Samples]:
        yield from shuffled_batches(task.train, self.config.batch_size, rng)

    def _loss(self, step: Step) -> Tensor:
        return self._errors(step.gather(self.predict(step.inputs).logits), step).mean()

    def _errors(self, logits: Tensor, step: Step) -> Tensor:
        """[n] Each sample's cross-entropy."""
        if not self.binary:
            return cross_entropy(logits, step.labels, reduction="none")
        of_its_task = logits.gather(1, step.tasks[:, None])[:, 0]
        return binary_cross_entropy_with_logits(of_its_task, step.labels.to(of_its_task), reduction="none")


class ExperienceReplay(Finetune):
    """Each batch is joined by samples from a reservoir, to which a task is offered once it is learned."""

    Config: ClassVar[type[MethodConfig]] = ReplayConfig
    version = 1
    config: ReplayConfig
    draws = 1

    def __init__(self, config: ReplayConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.buffer = Reservoir(config.buffer.size)

    @property
    def _replayed(self) -> int:
        """The samples of one draw."""
        return min(self.config.batch_size, len(self.buffer.ids))

    def end_task(self, task: Task) -> None:
        if not task.joint:
            self.buffer.offer(task.train, task.random("reservoir"))

    def _batches(self, task: Task, rng: np.random.Generator) -> Iterator[Samples]:
        held = task.recall(self.buffer.ids.cpu().numpy())
        for batch in super()._batches(task, rng):
            draws = [rng.choice(len(held), self._replayed, replace=False) for _ in range(self.draws)]
            yield batch + held[np.concatenate(draws)]


class DarkReplay(ExperienceReplay):
    """Equation 6 of its paper. A sample's logits are remembered as they are at the end of its task."""

    Config = DarkConfig
    version = 1
    only_for_learning = ("logits", "learned")
    config: DarkConfig
    draws = 2
    logits: Tensor
    """[held, outputs]"""
    learned: Tensor
    """[held] How many of those outputs had been learned."""

    def __init__(self, config: DarkConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("logits", torch.zeros(0, 0))
        self.register_buffer("learned", torch.zeros(0, dtype=torch.int64))

    def end_task(self, task: Task) -> None:
        before = self.buffer.ids
        super().end_task(task)
        ids, outputs = self.buffer.ids, len(self.bias)
        added = len(ids) - len(before)
        self.logits = pad(self.logits, (0, outputs - self.logits.shape[1], 0, added))
        self.learned = pad(self.learned, (0, added))
        for slots in (ids != pad(before, (0, added), value=-1)).nonzero()[:, 0].split(self.chunk):
            self.logits[slots] = self.predict(task.recall(ids[slots].cpu().numpy()).inputs()).logits
            self.learned[slots] = task.index + 1 if self.binary else outputs

    def bytes_learned(self, samples: int) -> int:
        return min(samples, self.config.buffer.size) * self.bias.nbytes

    def _loss(self, step: Step) -> Tensor:
        logits, count = step.gather(self.predict(step.inputs).logits), self._replayed
        errors = self._errors(logits, step)
        if not count:
            return errors.mean()
        matched = slice(-2 * count, -count)
        ids = torch.from_numpy(step.samples.ids[matched]).to(self.learned.device)
        slots, width = (ids[:, None] == self.buffer.ids).int().argmax(1), self.logits.shape[1]
        counted = torch.arange(width, device=ids.device) < self.learned[slots, None]
        drift = ((logits[matched, :width] - self.logits[slots]).square() * counted).sum() / counted.sum()
        return (
            errors[: -2 * count].mean()
            + self.config.alpha * drift
            + self.config.beta * errors[-count:].mean()
        )
