"""A CEM that learns a stream of binary tasks with sample replay and concept replay (eq. 6)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from trainables.cem import losses
from trainables.cem.config import CEMConfig
from trainables.cem.losses import hamming_triplet_loss, mine_buffer, semi_hard_triplet_loss
from trainables.cem.model import ConceptEmbeddingHead, SmallCNN
from trainables.method import Method, Needs, Phase, Prediction, Step, Task, Vocabulary
from trainables.parts.replay import BalancedReservoir, balanced_batches, spread_over
from trainables.parts.scaling import Standardiser
from trainables.samples import Inputs, Samples


@dataclass(frozen=True)
class _Outputs:
    """The task logits [n, T] and concept logits [n, C] of the samples `ids`."""

    ids: np.ndarray
    logits: Tensor
    concepts: Tensor


class CEM(Method):
    """Each batch holds new samples and then replayed ones. A replayed sample trains its own task's output."""

    Config = CEMConfig
    version = 1
    kinds = ("binary",)
    chunk = 128
    config: CEMConfig
    codes: Tensor
    """[held, C] The buffered samples' binary concepts."""

    def __init__(self, config: CEMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.cnn = SmallCNN() if config.encoder == "cnn" else None
        width = SmallCNN.width if self.cnn else shapes["pooled"][0]
        self.standardiser = Standardiser(width) if config.standardise else None
        self.head = ConceptEmbeddingHead(width, config.concepts, config.embedding)
        self.buffer = BalancedReservoir(config.buffer.size)
        self.register_buffer("codes", torch.zeros(0, config.concepts, dtype=torch.bool))

    @classmethod
    def needs(cls, config: CEMConfig) -> Needs:
        cnn, supervised = config.encoder == "cnn", config.shaping.supervised > 0
        return Needs(("pixels" if cnn else "pooled",), true_concepts=supervised, long_runs=cnn)

    def grow(self, vocabulary: Vocabulary) -> None:
        self.head.set_tasks(len(vocabulary.outputs))

    def begin_task(self, task: Task) -> list[Phase]:
        config = self.config
        if self.standardiser and task.index == 0:
            self.standardiser.fit((part.inputs()["pooled"] for part in task.train.chunks()), config.damping)
        if not task.joint:
            self.buffer.offer(task.train, task.random("buffer"))
        held = task.recall(self.buffer.ids.cpu().numpy())
        # The model has not moved since the last task's end, so its outputs then need not be stored.
        recalls = task.index > 0 and (config.replay.logits > 0 or config.shaping.steady > 0)
        before = self._outputs(held + task.train[~np.isin(task.train.ids, held.ids)]) if recalls else None
        batches, loss = partial(self._batches, task, held), partial(self._loss, task, held, before)
        final_lr = None if config.final_lr is None else min(config.final_lr, config.lr)
        phase = Phase(self.parameters(), config.epochs, config.lr, batches, loss)
        return [replace(phase, final_lr=final_lr, keep_optimizer=True)]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.head(self._features(inputs), interventions)

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        mixed = self.predict(inputs, interventions).embeddings
        assert mixed is not None
        return (mixed * self.head.outputs.weight[output]).view(len(mixed), self.config.concepts, -1).sum(2)

    @property
    def _replays_concepts(self) -> bool:
        return self.config.triplet.weight > 0 and self.config.triplet.buffer and len(self.buffer) > 0

    def _features(self, inputs: Inputs, step: Step | None = None) -> Tensor:
        if self.cnn:
            return self.cnn(inputs["pixels"], step, self.config.augment)
        return self.standardiser(inputs["pooled"]) if self.standardiser else inputs["pooled"]

    @torch.no_grad()
    def _outputs(self, samples: Samples) -> _Outputs:
        parts = [self.predict(part.inputs()) for part in samples.chunks(self.chunk)]
        concepts = [part.concepts for part in parts if part.concepts is not None]
        return _Outputs(samples.ids, torch.cat([part.logits for part in parts]), torch.cat(concepts))

    def _batches(self, task: Task, held: Samples, rng: np.random.Generator) -> Iterator[Samples]:
        if self._replays_concepts:
            self.codes = self._outputs(held).concepts >= 0
        earlier, replay = held[held.tasks < task.index], self.config.replay
        replayed = self.config.buffer.batch if replay.weight or replay.logits or self._replays_concepts else 0
        for batch in balanced_batches(task.train, self.config.batch_size, rng):
            yield batch + earlier[spread_over(earlier.tasks, replayed, rng)]

    def _loss(self, task: Task, held: Samples, before: _Outputs | None, step: Step) -> Tensor:
        config = self.config
        prediction = self.head(self._features(step.inputs, step))
        assert prediction.concepts is not None
        logits, concepts = step.gather(prediction.logits).float(), step.gather(prediction.concepts).float()
        new = len(step.samples) if task.joint else int((step.samples.tasks == task.index).sum())

        own = logits.gather(1, step.tasks[:, None]).squeeze(1)
        errors = binary_cross_entropy_with_logits(own, step.labels.float(), reduction="none")
        if config.shaping.tied:
            errors = errors + config.shaping.tied * losses.tied_errors(concepts, step.tasks, step.labels)
        loss = errors[:new].mean()
        if new < len(errors):
            loss = loss + config.replay.weight * errors[new:].mean()
        if before:
            rows, earlier = (step.samples.ids[:, None] == before.ids).argmax(1), slice(task.index)
            if config.replay.logits and new < len(errors):
                drift = mse_loss(logits[new:, earlier], before.logits[rows[new:], earlier])
                loss = loss + config.replay.logits * drift
            if config.shaping.steady:
                drift = mse_loss(concepts[:, earlier], before.concepts[rows, earlier])
                loss = loss + config.shaping.steady * drift
        terms = chain(self._triplet_terms(concepts, held, new, step), self._shaping_terms(concepts, step))
        return sum(terms, loss)

    def _triplet_terms(self, concepts: Tensor, held: Samples, new: int, step: Step) -> Iterator[Tensor]:
        if not (triplet := self.config.triplet).weight:
            return
        on, form = concepts.sigmoid(), (triplet.margin, triplet.reduction)
        if triplet.batch:
            within_batch = semi_hard_triplet_loss(on[:new], step.tasks[:new], step.labels[:new], *form)
            yield triplet.weight / 2 * within_batch
        if self._replays_concepts:
            classes = 2 * step.samples.tasks + step.samples.labels
            rows = mine_buffer(classes, 2 * held.tasks + held.labels, step.rng)
            anchors, positives, negatives = (torch.from_numpy(part) for part in rows)
            triplets = on[anchors], self.codes[positives].float(), self.codes[negatives].float()
            yield triplet.weight / 2 * hamming_triplet_loss(*triplets, *form)

    def _shaping_terms(self, concepts: Tensor, step: Step) -> Iterator[Tensor]:
        weights = self.config.shaping
        if weights.binary:
            yield weights.binary * losses.indecision(concepts.sigmoid())
        if weights.sparse:
            yield weights.sparse * concepts.sigmoid().mean()
        if weights.decorrelated:
            yield weights.decorrelated * losses.redundancy(concepts)
        if weights.supervised:
            yield weights.supervised * losses.supervised_loss(
                concepts, torch.from_numpy(step.samples.concepts)
            )
