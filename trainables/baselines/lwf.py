"""Learning without Forgetting (Li and Hoiem 2016): the old model's answers stand in for the old data."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from trainables.baselines.rehearsal import Finetune, FinetuneConfig
from trainables.task import Phase, Step, Task


class LwFConfig(FinetuneConfig):
    distillation: float = Field(3, ge=0, description="The weight of the loss on the old model's answers.")
    temperature: float = Field(2, gt=0, description="It softens the answers of both models.")


class LwF(Finetune):
    """As in PyCIL, a task's labels compete only among themselves. It distils the backbone's tuned blocks too."""

    Config = LwFConfig
    version = 1
    streams = ()
    config: LwFConfig
    learned: Tensor
    """How many outputs have been learned."""

    def __init__(self, config: LwFConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("learned", torch.tensor(0))

    def begin_task(self, task: Task) -> list[Phase]:
        is_absent = ~np.isin(np.arange(len(self.bias)), task.train.labels)
        loss = partial(self._terms, copy.deepcopy(self), torch.from_numpy(is_absent).to(self.bias.device))
        return [replace(phase, loss=loss) for phase in super().begin_task(task)]

    def end_task(self, task: Task) -> None:
        self.learned.fill_(int(task.train.tasks.max()) + 1 if self.binary else len(self.bias))

    def _terms(self, old: "LwF", is_absent: Tensor, step: Step) -> dict[str, Tensor]:
        logits = step.gather(self.predict(step.inputs).logits)
        terms = {
            "labels": self._errors(
                logits if self.binary else logits.masked_fill(is_absent, -1e4), step
            ).mean()
        }
        if learned := int(self.learned):
            with torch.no_grad():
                before = step.gather(old.predict(step.frozen_inputs()).logits)
            now, then = (each[:, :learned] / self.config.temperature for each in (logits, before))
            terms["distillation"] = self.config.distillation * (
                binary_cross_entropy_with_logits(now, then.sigmoid())
                if self.binary
                else cross_entropy(now, then.softmax(1))
            )
        return terms
