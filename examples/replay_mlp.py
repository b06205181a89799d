"""A method of your own: a small network with plain replay. `own-method.yaml` compares it with the CEM."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from trainables import Inputs, Method, MethodConfig, Phase, Prediction, Samples, Step, Task, Vocabulary


class ReplayMLP(Method):
    class Config(MethodConfig):
        hidden: int = Field(64, ge=1, description="The width of the hidden layer.")
        epochs: int = Field(10, ge=1)
        lr: float = Field(1e-3, gt=0)
        keep: int = Field(8, ge=0, description="How many samples of each task are replayed.")

    kinds = ("binary",)
    kept: Tensor

    def __init__(self, config: Config, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.body = nn.Sequential(nn.Linear(shapes["pooled"][0], config.hidden), nn.ReLU())
        self.head = nn.Linear(config.hidden, 1)
        self.register_buffer("kept", torch.zeros(0, dtype=torch.int64))  # A buffer survives a checkpoint.

    def grow(self, vocabulary: Vocabulary) -> None:
        if self.head.out_features != len(vocabulary.outputs):  # At the start, and when it is taught more.
            old, self.head = self.head, nn.Linear(self.config.hidden, len(vocabulary.outputs))
            known = old.out_features
            self.head.weight.data[:known], self.head.bias.data[:known] = old.weight.data, old.bias.data

    def begin_task(self, task: Task) -> list[Phase]:
        old = task.recall(self.exemplars())

        def batches(rng: np.random.Generator) -> Iterator[Samples]:
            for new in task.train[rng.permutation(len(task.train))].chunks(32):
                yield new + old[rng.permutation(len(old))[:32]]

        return [Phase(self.parameters(), self.config.epochs, self.config.lr, batches, self.loss)]

    def loss(self, step: Step) -> Tensor:
        logits = step.gather(self.predict(step.inputs).logits)  # The whole batch, on any number of workers.
        return binary_cross_entropy_with_logits(
            logits.gather(1, step.tasks[:, None])[:, 0], step.labels.float()
        )

    def end_task(self, task: Task) -> None:
        chosen = task.random("keep").permutation(task.train.ids)[: self.config.keep]
        self.kept = torch.cat([self.kept, torch.from_numpy(chosen).to(self.kept)])

    def exemplars(self) -> np.ndarray:
        return self.kept.cpu().numpy()

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return Prediction(self.head(self.body(inputs["pooled"])))
