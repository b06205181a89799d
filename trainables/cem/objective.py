"""A CEM's loss (eq. 6), as named terms that add up to it:

    L = task + replay + triplet

The other terms are our own additions, and are off by default.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from trainables.cem.batch import Batch
from trainables.cem.config import CEMConfig
from trainables.cem.shaping_losses import indecision, redundancy, supervised_loss, tied_errors
from trainables.cem.triplet_loss import (
    hamming_triplet_loss,
    mine_buffer,
    mine_classes,
    semi_hard_triplet_loss,
)
from trainables.samples import Samples
from trainables.task import Task

Terms = dict[str, Tensor]
Constants = Mapping[str, Tensor]
"""The terms' weights, the margin, and the earlier outputs. They are tensors so that stacked runs may differ."""


@dataclass(frozen=True)
class Outputs:
    """The task logits [n, T] and concept logits [n, C] of the samples `ids`."""

    ids: np.ndarray
    logits: Tensor
    concepts: Tensor


class Objective:
    """For one task. `held` is the buffer, and `before` what the model said at the end of the last task."""

    def __init__(
        self, config: CEMConfig, task: Task, held: Samples, before: Outputs | None, is_binary: bool = True
    ) -> None:
        self.config, self.task, self.held, self.before = config, task, held, before
        self.is_binary = is_binary
        self.earlier = slice(task.index if is_binary else int(task.train.labels.min()))
        """The outputs of the earlier tasks."""
        triplet, replay = config.triplet, config.replay
        weights = {"replay": replay.weight, "logits": replay.logits, "triplet": triplet.weight / 2}
        weights |= {"margin": triplet.margin, **config.shaping.model_dump()}
        self.replays_concepts = bool(triplet.weight and triplet.buffer and len(held))
        self.replayed = config.buffer.batch if replay.weight or replay.logits or self.replays_concepts else 0
        values = torch.tensor(list(weights.values()), device=task.train.source.device)
        self.constants = dict(zip(weights, values, strict=True))
        if before:
            self.constants |= {"logits before": before.logits, "concepts before": before.concepts}
        terms = [name for name, weight in weights.items() if weight and name != "replay"]
        self.form = (
            *terms,
            triplet.reduction,
            triplet.batch,
            self.replays_concepts,
            self.replayed,
            config.batch_size,
        )
        """Equal for objectives that differ in their constants alone."""

    def loss(
        self, logits: Tensor, concepts: Tensor, codes: Tensor, batch: Batch, constants: Constants
    ) -> Terms:
        """From task logits [n, T], concept logits [n, C], and the buffered samples' binary `codes` [held, C]."""
        errors = self._errors(logits, batch)
        if self.config.shaping.tied:
            errors = errors + constants["tied"] * self._tied_errors(concepts, batch, logits.shape[1])
        terms = {"task": errors[batch.new].mean()}
        if batch.replayed:
            terms["replay"] = constants["replay"] * errors[batch.replayed].mean()
        return {
            **terms,
            **self._drift_terms(logits, concepts, batch, constants),
            **self._triplet_terms(concepts, codes, batch, constants),
            **self._shaping_terms(concepts, batch, constants),
        }

    def _errors(self, logits: Tensor, batch: Batch) -> Tensor:
        """[n] The cross-entropy of each sample, on its own task's output."""
        if not self.is_binary:
            return cross_entropy(logits, batch.labels, reduction="none")
        of_its_task = logits.gather(1, batch.tasks[:, None]).squeeze(1)
        return binary_cross_entropy_with_logits(of_its_task, batch.labels.float(), reduction="none")

    def _triplet_terms(self, concepts: Tensor, codes: Tensor, batch: Batch, constants: Constants) -> Terms:
        """Eq. 5 in two halves: among the new samples, and against the buffer's codes."""
        triplet, terms = self.config.triplet, {}
        if not triplet.weight:
            return {}
        on, margin = concepts.sigmoid(), constants["margin"]
        if triplet.batch:
            tasks, labels = batch.tasks[batch.new], batch.labels[batch.new]
            terms["triplet"] = semi_hard_triplet_loss(on[batch.new], tasks, labels, margin, triplet.reduction)
        if self.replays_concepts:
            positives, negatives = codes[batch.positives].float(), codes[batch.negatives].float()
            terms["buffer_triplet"] = hamming_triplet_loss(
                on, positives, negatives, margin, triplet.reduction, batch.is_anchor
            )
        return {name: constants["triplet"] * term for name, term in terms.items()}

    def _drift_terms(self, logits: Tensor, concepts: Tensor, batch: Batch, constants: Constants) -> Terms:
        """How far the earlier tasks' outputs and concepts have moved since the end of the last task."""
        earlier, terms = self.earlier, {}
        if self.before and self.config.replay.logits and batch.replayed:
            before = constants["logits before"][batch.rows_before[batch.replayed], earlier]
            terms["logits"] = mse_loss(logits[batch.replayed, earlier], before)
        if self.before and self.config.shaping.steady:
            terms["steady"] = mse_loss(
                concepts[:, earlier], constants["concepts before"][batch.rows_before, earlier]
            )
        return {name: constants[name] * term for name, term in terms.items()}

    def _shaping_terms(self, concepts: Tensor, batch: Batch, constants: Constants) -> Terms:
        shaping, terms = self.config.shaping, {}
        if shaping.binary:
            terms["binary"] = indecision(concepts.sigmoid())
        if shaping.sparse:
            terms["sparse"] = concepts.sigmoid().mean()
        if shaping.decorrelated:
            terms["decorrelated"] = redundancy(concepts)
        if shaping.supervised:
            terms["supervised"] = supervised_loss(concepts, batch.true_concepts)
        return {name: constants[name] * term for name, term in terms.items()}

    def _tied_errors(self, concepts: Tensor, batch: Batch, outputs: int) -> Tensor:
        """On classes, concept c learns whether an image is of class c."""
        if self.is_binary:
            return tied_errors(concepts, batch.tasks, batch.labels)
        by_class = [
            tied_errors(concepts, torch.full_like(batch.tasks, c), batch.labels == c) for c in range(outputs)
        ]
        return torch.stack(by_class).mean(0)

    def annotate(self, samples: Samples, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """What `Batch.unpacked` takes. This draws the buffer's triplets."""
        rows_before, triplets = np.zeros(len(samples), np.int64), np.zeros((3, len(samples)), np.int64)
        if self.before:
            rows_before = (samples.ids[:, None] == self.before.ids).argmax(1)
        if self.replays_concepts:
            anchors, positives, negatives = self._mine(samples, rng)
            triplets[:, anchors] = np.ones_like(anchors), positives, negatives
        new = len(samples) if self.task.joint else int((samples.tasks == self.task.index).sum())
        return Batch.packed(samples.labels, samples.tasks, rows_before, triplets, samples.concepts), new

    def _mine(self, samples: Samples, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.is_binary:
            return mine_buffer(
                2 * samples.tasks + samples.labels, 2 * self.held.tasks + self.held.labels, rng
            )
        return mine_classes(samples.labels, self.held.labels, rng)
