"""`mc2-plus`: concepts in closed form from running sums, and classes from their lists of concepts alone."""

import math
from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from trainables.method import Method, MethodConfig, Needs
from trainables.parts.class_sums import ClassSums
from trainables.parts.label_evidence import LabelEvidence
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task, Vocabulary

CERTAIN = math.log(1e6)
"""The logit of a concept that a user has set. No prediction counts for more, so a correction can outvote it."""

_TINY = 1e-300


class MC2PlusConfig(MethodConfig):
    concept_map: Literal["mixture", "linear"] = Field(
        "mixture", description="A concept is a mixture of its classes' Gaussians, or a linear ridge map."
    )
    shrinkage: float = Field(
        1.0, gt=0, description="Added to every feature's variance, as a multiple of their mean variance."
    )


class MC2Plus(Method):
    """A class's logit is the log-likelihood of its list of concepts, up to a term and a factor that all share."""

    Config = MC2PlusConfig
    version = 2
    kinds = ("classes",)
    only_for_learning = ("statistics",)
    config: MC2PlusConfig
    table: Tensor
    """[K, C]"""
    weight: Tensor
    """[d, K] for the mixture's components, or [d, C] for the linear map."""
    bias: Tensor

    def __init__(self, config: MC2PlusConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.statistics = ClassSums(shapes["pooled"][0])
        self.evidence = LabelEvidence()
        self.register_buffer("table", torch.zeros(0, 0), persistent=False)
        self.register_buffer("weight", torch.zeros(0, 0))
        self.register_buffer("bias", torch.zeros(0))

    @classmethod
    def needs(cls, config: MC2PlusConfig) -> Needs:
        return Needs(concepts=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        assert vocabulary.table is not None
        self.table = vocabulary.table
        self.statistics.grow(len(self.table))
        self.evidence.grow(self.table)
        outputs = self.table.shape[self.config.concept_map == "linear"]
        self.weight = self.weight.new_zeros(len(self.statistics.products), outputs)
        self.bias = self.bias.new_zeros(outputs)

    def end_task(self, task: Task) -> None:
        for chunk in task.train.chunks():
            self.statistics.add(normalize(chunk.inputs()["pooled"], dim=1), torch.from_numpy(chunk.labels))
        self.evidence.add(task.train, self.table)
        weight, bias = self._fit_mixture() if self.config.concept_map == "mixture" else self._fit_linear()
        self.weight, self.bias = weight.float(), bias.float()

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        rows = (
            (normalize(c.inputs()["pooled"], dim=1), torch.from_numpy(c.labels)) for c in samples.chunks()
        )
        self.statistics.drop(rows, classes)
        self.evidence.drop(classes, concepts)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        concepts = self._concepts(inputs)
        logits = self._votes(concepts, self.evidence.others(interventions)) @ self.table.T
        return Prediction(logits + self.evidence.logits(interventions), concepts)

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        votes = self._votes(self._concepts(inputs), self.evidence.others(interventions))
        return votes * self.table[output] + self.evidence.shares(interventions, output)

    def class_weights(self) -> Tensor:
        return self.table

    def _concepts(self, inputs: Inputs) -> Tensor:
        """[n, C] Logits."""
        scores = normalize(inputs["pooled"], dim=1) @ self.weight + self.bias
        if self.config.concept_map == "linear":
            return scores
        components, table = scores.double().softmax(1), self.table.double()
        return ((components @ table + _TINY).log() - (components @ (1 - table) + _TINY).log()).float()

    def _votes(self, concepts: Tensor, interventions: Tensor | None) -> Tensor:
        """[n, C] Two classes differ in many concepts that say the same, so each counts for that much less."""
        if interventions is not None:
            concepts = torch.where(interventions.isnan(), concepts, (2 * interventions - 1) * CERTAIN)
        shares = self.table.mean(0)
        return concepts.clamp(-CERTAIN, CERTAIN) / (2 * shares @ (1 - shares)).clamp(min=1)

    def _fit_mixture(self) -> tuple[Tensor, Tensor]:
        """Equally likely Gaussians with one covariance: streaming LDA (Hayes and Kanan 2020)."""
        statistics = self.statistics
        means = statistics.class_means - statistics.mean
        weight = torch.linalg.solve(self._covariance(statistics.scatter_within_classes()), means.T)
        return weight, -((statistics.mean + means / 2) * weight.T).sum(1)

    def _fit_linear(self) -> tuple[Tensor, Tensor]:
        """Ridge regression on the 0/1 concepts, scaled to each one's log-likelihood ratio under two Gaussians."""
        statistics, table = self.statistics, self.table.double()
        classes = statistics.counts / statistics.counts.sum()
        covariances = ((statistics.class_means - statistics.mean).T * classes) @ table
        weight = torch.linalg.solve(self._covariance(statistics.scatter()), covariances)
        shares, explained = classes @ table, (covariances * weight).sum(0)
        variances = shares * (1 - shares)
        # The regression's mean is `gap` higher where the concept is present than where it is absent.
        gap = explained / variances.clamp(min=1e-12)
        slope = 1 / (variances - explained).clamp(min=1e-12)
        return weight * slope, -slope * (statistics.mean @ weight + gap * (0.5 - shares))

    def _covariance(self, scatter: Tensor) -> Tensor:
        covariance = scatter / self.statistics.counts.sum()
        covariance.diagonal().add_(self.config.shrinkage * covariance.diagonal().mean() + 1e-9)
        return covariance
