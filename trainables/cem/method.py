"""A CEM that learns a stream of binary tasks with sample replay and concept replay (eq. 6)."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from trainables.cem.cnn import SmallCNN
from trainables.cem.config import CEMConfig
from trainables.cem.losses import hamming_triplet_loss, mine_buffer, semi_hard_triplet_loss
from trainables.cem.model import ConceptEmbeddingHead
from trainables.method import Method, Needs, Phase, Prediction, Step, Task, Vocabulary
from trainables.replay import BalancedReservoir, balanced_batches, spread_over
from trainables.samples import Inputs, Samples


class CEM(Method):
    """Each batch holds new samples and then replayed ones. A replayed sample trains its own task's output."""

    Config = CEMConfig
    kinds = ("binary",)
    chunk = 128
    config: CEMConfig
    codes: Tensor
    """[held, C] The buffered samples' binary concepts."""

    def __init__(self, config: CEMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.cnn = SmallCNN() if config.encoder == "cnn" else None
        width = SmallCNN.width if self.cnn else shapes["pooled"][0]
        self.head = ConceptEmbeddingHead(width, config.concepts, config.embedding)
        self.buffer = BalancedReservoir(config.buffer.size)
        self.register_buffer("codes", torch.zeros(0, config.concepts, dtype=torch.bool))

    @classmethod
    def needs(cls, config: CEMConfig) -> Needs:
        return Needs(inputs=("pixels",), long_runs=True) if config.encoder == "cnn" else Needs()

    def grow(self, vocabulary: Vocabulary) -> None:
        self.head.set_tasks(len(vocabulary.outputs))

    def begin_task(self, task: Task) -> list[Phase]:
        if not task.joint:
            self.buffer.offer(task.train, task.random("buffer"))
        held = task.recall(self.buffer.ids.cpu().numpy())
        batches, loss = partial(self._batches, task, held), partial(self._loss, task, held)
        return [
            Phase(self.parameters(), self.config.epochs, self.config.lr, batches, loss, keep_optimizer=True)
        ]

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
        return self.cnn(inputs["pixels"], step, self.config.augment) if self.cnn else inputs["pooled"]

    def _batches(self, task: Task, held: Samples, rng: np.random.Generator) -> Iterator[Samples]:
        if self._replays_concepts:
            with torch.no_grad():
                logits = [
                    self.head.embed(self._features(part.inputs()))[1] for part in held.chunks(self.chunk)
                ]
            self.codes = torch.cat(logits) >= 0
        earlier = held[held.tasks < task.index]
        replayed = self.config.buffer.batch if self.config.replay.weight or self._replays_concepts else 0
        for batch in balanced_batches(task.train, self.config.batch_size, rng):
            yield batch + earlier[spread_over(earlier.tasks, replayed, rng)]

    def _loss(self, task: Task, held: Samples, step: Step) -> Tensor:
        triplet = self.config.triplet
        prediction = self.head(self._features(step.inputs, step))
        assert prediction.concepts is not None
        logits, concepts = step.gather(prediction.logits).float(), step.gather(prediction.concepts).float()
        new = len(step.samples) if task.joint else int((step.samples.tasks == task.index).sum())

        own = logits.gather(1, step.tasks[:, None]).squeeze(1)
        errors = binary_cross_entropy_with_logits(own, step.labels.float(), reduction="none")
        loss = errors[:new].mean()
        if new < len(errors):
            loss = loss + self.config.replay.weight * errors[new:].mean()

        on = concepts.sigmoid()
        if triplet.weight > 0 and triplet.batch:
            mined = on[:new], step.tasks[:new], step.labels[:new]
            loss = loss + triplet.weight / 2 * semi_hard_triplet_loss(
                *mined, triplet.margin, triplet.reduction
            )
        if self._replays_concepts:
            classes = 2 * step.samples.tasks + step.samples.labels
            rows = mine_buffer(classes, 2 * held.tasks + held.labels, step.rng)
            anchors, positives, negatives = (torch.from_numpy(part) for part in rows)
            triplets = on[anchors], self.codes[positives].float(), self.codes[negatives].float()
            loss = loss + triplet.weight / 2 * hamming_triplet_loss(
                *triplets, triplet.margin, triplet.reduction
            )
        return loss
