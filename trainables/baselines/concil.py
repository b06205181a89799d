"""CONCIL (Lai et al. 2024): two recursive ridges, features to concepts and concepts to classes."""

from collections.abc import Callable, Mapping

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from trainables.method import Method, MethodConfig, Needs
from trainables.parts.known_labels import PartlyLabelled
from trainables.parts.label_evidence import LabelEvidence
from trainables.parts.running_ridge import ROWS_AT_ONCE, RunningRidge
from trainables.samples import Inputs
from trainables.task import Prediction, Task, Vocabulary


class Stage(MethodConfig):
    units: int = Field(5_000, ge=1, le=50_000, description="The width of its random ReLU expansion.")
    penalty: float = Field(0.1, gt=0, description="Its ridge penalty, as a multiple of `units`.")


class ConcilConfig(MethodConfig):
    unit_features: bool = Field(False, description="Scale features to unit length, which its authors do not.")
    to_concepts: Stage = Stage()
    to_classes: Stage = Stage()


class Concil(Method):
    """The class ridge learns from the concepts as they are predicted when their samples arrive."""

    Config = ConcilConfig
    version = 2
    kinds = ("classes",)
    only_for_learning = ("to_concepts", "to_classes", "partly_labelled")
    streams = ("blurry", "one_pass")
    config: ConcilConfig
    table: Tensor
    feature_expansion: Tensor
    """[d, units]"""
    concept_weight: Tensor
    """[units, C]"""
    concept_expansion: Tensor
    """[C, units] A new concept adds a row."""
    class_weight: Tensor
    """[units, K]"""

    def __init__(self, config: ConcilConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        first, second = config.to_concepts.units, config.to_classes.units
        self.to_concepts, self.to_classes = RunningRidge(first), RunningRidge(second)
        self.evidence = LabelEvidence()
        self.partly_labelled = PartlyLabelled(shapes["pooled"][0])
        self.register_buffer("table", torch.zeros(0, 0), persistent=False)
        self.register_buffer("feature_expansion", torch.randn(shapes["pooled"][0], first))
        self.register_buffer("concept_weight", torch.zeros(first, 0))
        self.register_buffer("concept_expansion", torch.zeros(0, second))
        self.register_buffer("class_weight", torch.zeros(second, 0))

    @classmethod
    def needs(cls, config: ConcilConfig) -> Needs:
        return Needs(concepts=True, gpu=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        assert vocabulary.table is not None
        self.table, (known, units) = vocabulary.table, self.concept_expansion.shape
        classes, concepts = self.table.shape
        fresh = torch.randn(concepts - known, units).to(self.concept_expansion)
        self.concept_expansion = torch.cat([self.concept_expansion, fresh])
        self.partly_labelled.grow(concepts)
        self.evidence.grow(self.table)
        self.concept_weight = pad(self.concept_weight, (0, concepts - known))
        self.class_weight = pad(self.class_weight, (0, classes - self.class_weight.shape[1]))

    def end_task(self, task: Task) -> None:
        first, second, partly = self.config.to_concepts, self.config.to_classes, self.partly_labelled
        for chunk in task.train.chunks(ROWS_AT_ONCE):
            features, labels = chunk.inputs()["pooled"], chunk.concept_labels(self.table)
            is_whole = ~partly.add(features, torch.from_numpy(chunk.labels), labels)
            self.to_concepts.add(self._expanded(features[is_whole]), labels[is_whole])
        self.concept_weight = self.to_concepts.solve_with(
            self._expanded(partly.features), partly.labels, first.penalty * first.units
        )
        for chunk in task.train.chunks(ROWS_AT_ONCE):
            concepts = self._expanded(chunk.inputs()["pooled"]) @ self.concept_weight
            members = one_hot(torch.from_numpy(chunk.labels), len(self.table)).to(concepts)
            self.to_classes.add((concepts @ self.concept_expansion).relu(), members)
        self.class_weight = self.to_classes.solve(second.penalty * second.units)
        self.evidence.add(task.train, self.table)
        self.evidence.calibrate(self, task)

    def bytes_learned(self, samples: int) -> int:
        classes, concepts = self.table.shape
        return self.to_concepts.bytes_after(samples, concepts) + self.to_classes.bytes_after(samples, classes)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.predictor(inputs)(interventions)

    def predictor(self, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        concepts = self._expanded(inputs["pooled"]) @ self.concept_weight

        def predict(interventions: Tensor | None) -> Prediction:
            chosen = self.evidence.others(interventions)
            used = concepts if chosen is None else torch.where(chosen.isnan(), concepts, chosen)
            logits = (used @ self.concept_expansion).relu() @ self.class_weight
            # Near one half, a probability's logit is four times its distance from there.
            return Prediction(logits + self.evidence.logits(interventions), 4 * concepts - 2)

        return predict

    def _expanded(self, pooled: Tensor) -> Tensor:
        features = normalize(pooled, dim=1) if self.config.unit_features else pooled
        return (features @ self.feature_expansion).relu()
