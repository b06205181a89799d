"""Zero-shot: the class whose text lies nearest the image. It reads no label."""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from trainables.method import Method, MethodConfig, Needs
from trainables.parts.teacher_map import teacher_map
from trainables.samples import Inputs
from trainables.task import Prediction, Task, Vocabulary

LOGIT_SCALE = 100.0


class ZeroShotConfig(MethodConfig):
    using: Literal["names", "concepts"] = Field(
        "names", description="A class's text is its name, or the mean of its concepts' phrases."
    )


class ZeroShot(Method):
    Config = ZeroShotConfig
    version = 1
    kinds = ("classes",)
    learns_descriptions = True
    streams = ("blurry", "one_pass")
    config: ZeroShotConfig
    texts: Tensor
    """[K, d] Of unit length."""

    def __init__(self, config: ZeroShotConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("texts", torch.zeros(0, 0), persistent=False)
        self.teacher = teacher_map(shapes)

    @classmethod
    def needs(cls, config: ZeroShotConfig) -> Needs:
        return Needs(concepts=config.using == "concepts", text=True, aligned=True, takes_teacher=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        texts = vocabulary.class_text
        if vocabulary.table is not None and vocabulary.concept_text is not None:
            texts = vocabulary.table @ normalize(vocabulary.concept_text, dim=1)
        assert texts is not None
        self.texts = normalize(texts, dim=1)

    def end_task(self, task: Task) -> None:
        if self.teacher:
            self.teacher.learn(task)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        embedded = self.teacher(inputs["pooled"]) if self.teacher else inputs["pooled"]
        return Prediction(LOGIT_SCALE * normalize(embedded, dim=1) @ self.texts.T)
