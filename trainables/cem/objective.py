"""A CEM's loss for one batch (eq. 6), in two parts: choices on the host, and arithmetic on the device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from trainables.cem import losses
from trainables.cem.config import CEMConfig
from trainables.cem.losses import hamming_triplet_loss, mine_buffer, semi_hard_triplet_loss
from trainables.method import Task
from trainables.samples import Samples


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

    def annotate(self, batch: Samples, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """The rows that `loss` unpacks, and how many samples at the start of the batch are new."""
        row, mined = np.zeros(len(batch), np.int64), np.zeros((3, len(batch)), np.int64)
        if self.before:
            row = (batch.ids[:, None] == self.before.ids).argmax(1)
        if self.replays_concepts:
            anchors, positives, negatives = self._mine(batch, rng)
            mined[:, anchors] = np.ones_like(anchors), positives, negatives
        new = len(batch) if self.task.joint else int((batch.tasks == self.task.index).sum())
        return np.vstack([batch.labels, batch.tasks, row, mined, batch.concepts.T]), new

    def _mine(self, batch: Samples, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.is_binary:
            return mine_buffer(2 * batch.tasks + batch.labels, 2 * self.held.tasks + self.held.labels, rng)
        return losses.mine_classes(batch.labels, self.held.labels, rng)

    def _errors(self, logits: Tensor, tasks: Tensor, labels: Tensor) -> Tensor:
        if not self.is_binary:
            return cross_entropy(logits, labels, reduction="none")
        own = logits.gather(1, tasks[:, None]).squeeze(1)
        return binary_cross_entropy_with_logits(own, labels.float(), reduction="none")

    def _tied_errors(self, concepts: Tensor, tasks: Tensor, labels: Tensor, outputs: int) -> Tensor:
        """On classes, concept c learns whether an image is of class c."""
        if self.is_binary:
            return losses.tied_errors(concepts, tasks, labels)
        each = (
            losses.tied_errors(concepts, torch.full_like(tasks, own), labels == own) for own in range(outputs)
        )
        return torch.stack(list(each)).mean(0)

    def loss(
        self,
        logits: Tensor,
        concepts: Tensor,
        codes: Tensor,
        rows: Tensor,
        new: int,
        given: Mapping[str, Tensor],
    ) -> Tensor:
        """From logits [n, T] and [n, C], the buffer's `codes`, what `annotate` gave, and the `constants`."""
        config, (labels, tasks, row, anchored, positives, negatives, *true) = self.config, rows.unbind()
        errors = self._errors(logits, tasks, labels)
        if config.shaping.tied:
            errors = errors + given["tied"] * self._tied_errors(concepts, tasks, labels, logits.shape[1])
        terms, earlier = [errors[:new].mean()], self.earlier
        if new < len(errors):
            terms.append(given["replay"] * errors[new:].mean())
        if self.before and config.replay.logits and new < len(errors):
            drift = mse_loss(logits[new:, earlier], given["logits before"][row[new:], earlier])
            terms.append(given["logits"] * drift)
        if self.before and config.shaping.steady:
            terms.append(
                given["steady"] * mse_loss(concepts[:, earlier], given["concepts before"][row, earlier])
            )
        if config.triplet.weight:
            on, form = concepts.sigmoid(), (given["margin"], config.triplet.reduction)
            if config.triplet.batch:
                terms.append(
                    given["triplet"] * semi_hard_triplet_loss(on[:new], tasks[:new], labels[:new], *form)
                )
            if self.replays_concepts:
                others = codes[positives].float(), codes[negatives].float()
                terms.append(given["triplet"] * hamming_triplet_loss(on, *others, *form, anchored))
        return sum((*terms[1:], *self._shaping_terms(concepts, true, given)), terms[0])

    def _shaping_terms(
        self, concepts: Tensor, true: list[Tensor], given: Mapping[str, Tensor]
    ) -> Iterator[Tensor]:
        used = self.config.shaping
        if used.binary:
            yield given["binary"] * losses.indecision(concepts.sigmoid())
        if used.sparse:
            yield given["sparse"] * concepts.sigmoid().mean()
        if used.decorrelated:
            yield given["decorrelated"] * losses.redundancy(concepts)
        if used.supervised:
            yield given["supervised"] * losses.supervised_loss(concepts, torch.stack(true, 1))
