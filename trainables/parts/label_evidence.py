"""What a set concept says about the class, where its label differs between the images of one class."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from trainables.method import Method
from trainables.parts.known_labels import label_counts
from trainables.samples import Samples, upload
from trainables.task import Task

Chosen = TypeVar("Chosen", Tensor, None, Tensor | None)
_PRIOR_IMAGES = 4
"""Each class's share is drawn toward that of all classes, as if it had so many more images."""
_TRUST = 0.5
"""Labels repeat one another and the image, so their log-likelihoods count for less than independent ones would."""


class LabelEvidence(nn.Module):
    """An image may lack a concept that its class lists, so such a concept must not overrule the image.

    Setting it leaves its score alone, and adds the label's log-likelihood under each class to that class's logit.
    """

    counts: Tensor
    """[2, K, C] Of the labels 0 and 1. It is empty where concepts are labelled by class."""
    unit: Tensor
    """The difference between two of the method's logits that makes one class e times as likely."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("counts", torch.zeros(2, 0, 0))

    def grow(self, table: Tensor) -> None:
        if self.counts.numel():
            self.counts = self._padded(table)

    def add(self, samples: Samples, table: Tensor) -> None:
        if samples.source.own_concepts:
            self.counts = self._padded(table) + label_counts(samples, table)

    def calibrate(self, method: Method, task: Task) -> None:
        """Measure `unit` on validation data, for a method whose logits need not be log-probabilities."""
        if not self.counts.numel():
            return
        samples = task.val if len(task.val) else task.train
        logits = torch.cat([method.predict(chunk.inputs()).logits for chunk in samples.chunks(method.chunk)])
        classes, doubt = upload(samples.labels, logits.device), 1 / (len(samples) + 2)
        units = (logits.std(1, correction=0).mean() + 1e-12) * torch.logspace(-2, 1, 31).to(logits)
        losses = torch.stack([cross_entropy(logits / unit, classes, label_smoothing=doubt) for unit in units])
        self.unit = units[losses.argmin()]

    def drop(self, classes: Tensor, concepts: Tensor) -> None:
        """The masks say which classes and concepts stay."""
        if self.counts.numel():
            self.counts = self.counts[:, classes][:, :, concepts]

    def others(self, interventions: Chosen) -> Chosen:
        """The `interventions` [n, C] that are left to the method: on concepts that never vary within a class."""
        if interventions is None or not self.counts.numel():
            return interventions
        return interventions.masked_fill(self._varies(), torch.nan)

    def logits(self, interventions: Tensor | None) -> Tensor | float:
        """[n, K] What the rest add."""
        if interventions is None or not self.counts.numel():
            return 0.0
        absent, present = self._terms()
        return (interventions == 0).to(absent) @ absent.T + (interventions == 1).to(present) @ present.T

    def shares(self, interventions: Tensor | None, output: int) -> Tensor | float:
        """[n, C] Each concept's term of that, for the class `output`."""
        if interventions is None or not self.counts.numel():
            return 0.0
        absent, present = self._terms()[:, output]
        return (interventions == 0) * absent + (interventions == 1) * present

    def _padded(self, table: Tensor) -> Tensor:
        _, classes, concepts = self.counts.shape
        return pad(self.counts, (0, table.shape[1] - concepts, 0, len(table) - classes))

    def _varies(self) -> Tensor:
        return (self.counts > 0).all(0).any(0)

    def _terms(self) -> Tensor:
        """[2, K, C] The logarithm of how much likelier a label is in a class than overall."""
        overall = self.counts.sum(1, keepdim=True) + 0.5
        overall = overall / overall.sum(0)
        in_class = (self.counts + _PRIOR_IMAGES * overall) / (self.counts.sum(0) + _PRIOR_IMAGES)
        return self.unit * _TRUST * (in_class / overall).log() * self._varies()
