"""What the concept baselines share: one score for each concept, a linear class layer, and MC²'s replay."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from datagen.common.errors import UserError
from trainables.method import Method, MethodConfig, Needs
from trainables.parts.corrections import ConceptLevels, aligned_weights
from trainables.parts.disk_rows import DiskRows
from trainables.parts.known_labels import class_shares
from trainables.parts.label_evidence import LabelEvidence
from trainables.parts.replay import Budget, Exemplars, replay_batches
from trainables.parts.teacher_map import teacher_map
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Prediction, Step, Task, Vocabulary


class BottleneckConfig(MethodConfig):
    epochs: int = Field(10, ge=1, description="Epochs for each phase of an experience.")
    batch_size: int = Field(48, ge=2, description="The whole batch, over all workers. Half is replayed.")
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate.")
    interventions: Literal["aligned", "replaced"] = Field(
        "aligned",
        description="A set concept acts through the weights that agree with its labels, or replaces its score.",
    )
    buffer: Budget = Budget()


class Bottleneck(Method):
    """A subclass gives `scores` and `class_layer`. A set concept's score goes to one of two levels."""

    kinds = ("classes",)
    config: BottleneckConfig
    table: Tensor
    """[K, C]"""
    aligned: Tensor | None
    """[K, C] The weights through which a set concept acts. None with `interventions: replaced`."""

    def __init__(self, config: BottleneckConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.buffer = Exemplars(config.buffer)
        self.levels = ConceptLevels()
        self.evidence = LabelEvidence()
        self.register_buffer("table", torch.zeros(0, 0), persistent=False)
        self.register_buffer("aligned", torch.zeros(0, 0) if config.interventions == "aligned" else None)

    def scores(self, inputs: Inputs) -> Tensor:
        """[n, C] What the class layer reads."""
        raise NotImplementedError

    def class_layer(self) -> tuple[Tensor, Tensor | None]:
        """The weight [K, C] and the bias [K]."""
        raise NotImplementedError

    def concept_logits(self, scores: Tensor) -> Tensor:
        """[n, C] The scores on a scale where a concept is on above 0."""
        return scores

    def grow(self, vocabulary: Vocabulary) -> None:
        assert vocabulary.table is not None
        self.table = vocabulary.table
        self.evidence.grow(self.table)

    def end_task(self, task: Task) -> None:
        self.buffer.remember(task)
        if self.aligned is not None:
            self.evidence.add(task.train, self.table)

    def analyse(self, everything: Task) -> None:
        chunks = everything.train.chunks()
        self.levels.fit((self.scores(chunk.inputs()), chunk.concept_labels(self.table)) for chunk in chunks)
        if self.aligned is not None:
            shares = class_shares(everything.train, self.table)
            self.aligned = aligned_weights(self.class_layer()[0].detach(), shares)
        self.evidence.calibrate(self, everything)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.predictor(inputs)(interventions)

    def predictor(self, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        scores, (weight, bias) = self.scores(inputs), self.class_layer()

        def predict(interventions: Tensor | None) -> Prediction:
            if interventions is None or self.aligned is None:
                logits = linear(self.levels.apply_to(scores, interventions), weight, bias)
            else:
                logits = linear(scores, weight, bias) + self._gains(scores, interventions) @ self.aligned.T
                logits = logits + self.evidence.logits(interventions)
            return Prediction(logits, self.concept_logits(scores))

        return predict

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        """[n, C] Each concept's term of the logit of class `output`. With the class's bias they add up to it."""
        scores, weight = self.scores(inputs), self.class_layer()[0][output]
        if interventions is None or self.aligned is None:
            return self.levels.apply_to(scores, interventions) * weight
        added = self._gains(scores, interventions) * self.aligned[output]
        return scores * weight + added + self.evidence.shares(interventions, output)

    def _gains(self, scores: Tensor, interventions: Tensor) -> Tensor:
        return self.levels.shortfall(scores, self.evidence.others(interventions))

    def class_weights(self) -> Tensor:
        return self.class_layer()[0]

    def phase(self, task: Task, parameters: Iterable[nn.Parameter], loss: Callable[[Step], Any]) -> Phase:
        batches = partial(replay_batches, task.train, self.buffer.recall(task), self.config.batch_size)
        return Phase(parameters, self.config.epochs, self.config.lr, batches, loss)

    def tabulate(self, samples: Samples, function: Callable[[Inputs], Tensor]) -> DiskRows:
        """[samples, C] A function that gives a value for each concept, on all `samples`."""
        rows = DiskRows(len(samples), self.table.shape[1], self.table.device)
        for chunk in samples.chunks():
            rows.append(function(chunk.inputs()))
        return rows


def grown(old: Tensor, fresh: Tensor) -> Tensor:
    """A copy of `fresh`, with the smaller `old` in its leading rows and columns."""
    result = fresh.to(old).clone()
    result[tuple(slice(size) for size in old.shape)] = old.detach()
    return result


class AlignedBottleneck(Bottleneck):
    """It learns without concept labels, so a concept counts as on when it scores above its mean."""

    concept_text: Tensor
    """[C, d] Unit vectors."""
    centre: Tensor
    """[C] Each raw score's mean on the last experience's training data, with the exemplars."""
    spread: Tensor
    """[C] Its standard deviation there."""

    def __init__(self, config: BottleneckConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.teacher = teacher_map(shapes)
        if not self.teacher and shapes["pooled"] != shapes["text"]:
            raise UserError(
                f"{type(self).__name__} compares images with text, but their embeddings are {shapes['pooled'][0]} "
                f"and {shapes['text'][0]} wide. Take both from one aligned model, such as CLIP."
            )
        self.register_buffer("concept_text", torch.zeros(0, 0), persistent=False)
        self.register_buffer("centre", torch.zeros(0))
        self.register_buffer("spread", torch.ones(0))

    @classmethod
    def needs(cls, config: Any) -> Needs:
        return Needs(concepts=True, text=True, aligned=True, takes_teacher=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        super().grow(vocabulary)
        assert vocabulary.concept_text is not None
        self.concept_text = normalize(vocabulary.concept_text.float(), dim=1)
        self.centre = grown(self.centre, torch.zeros(len(self.concept_text)))
        self.spread = grown(self.spread, torch.ones(len(self.concept_text)))

    def learn_from_teacher(self, task: Task) -> None:
        if self.teacher:
            self.teacher.learn(task)

    def embedded(self, inputs: Inputs) -> Tensor:
        """[n, d] The images in the space of the texts."""
        return self.teacher(inputs["pooled"]) if self.teacher else inputs["pooled"]

    def similarities(self, inputs: Inputs) -> Tensor:
        """[n, C] Cosines, in float32 even under autocast: they differ by less than bfloat16 resolves."""
        with torch.autocast(self.concept_text.device.type, enabled=False):
            return normalize(self.embedded(inputs), dim=1) @ self.concept_text.T
