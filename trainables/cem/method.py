"""A CEM that learns a stream of tasks with sample replay and concept replay (eq. 6)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from datagen.common.errors import UserError
from trainables.cem.batch import Batch
from trainables.cem.config import CEMConfig
from trainables.cem.model import ConceptEmbeddingHead, SmallCNN
from trainables.cem.objective import Constants, Objective, Outputs, Terms
from trainables.method import Method, Needs, shuffled_batches
from trainables.parts.replay import BalancedReservoir, balanced_batches, spread_over
from trainables.parts.scaling import Standardiser
from trainables.parts.stackable import StackablePhase
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Prediction, Step, Task, Vocabulary


class CEM(Method):
    """Each batch holds new samples and then replayed ones. A replayed sample trains its own task's output.

    The paper has binary tasks alone. On classes, the outputs share a softmax, and any other class gives a negative.
    """

    Config = CEMConfig
    version = 1
    trains_stacked = True
    chunk = 128
    only_for_learning = ("codes",)
    config: CEMConfig
    codes: Tensor
    """[held, C] The buffered samples' binary concepts."""

    def __init__(self, config: CEMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.cnn = SmallCNN() if config.encoder == "cnn" else None
        width = SmallCNN.width if self.cnn else shapes["pooled"][0]
        self.standardiser = Standardiser(width) if config.standardise else None
        self.head = ConceptEmbeddingHead(width, config.concepts, config.embedding)
        self.is_binary = True
        self.buffer = BalancedReservoir(config.buffer.size)
        self.register_buffer("codes", torch.zeros(0, config.concepts, dtype=torch.bool))

    @classmethod
    def needs(cls, config: CEMConfig) -> Needs:
        cnn, supervised = config.encoder == "cnn", config.shaping.supervised > 0
        return Needs(("pixels" if cnn else "pooled",), true_concepts=supervised, long_runs=cnn)

    def grow(self, vocabulary: Vocabulary) -> None:
        self.is_binary = vocabulary.kind == "binary"
        if self.is_binary and self.head.tasks and len(vocabulary.outputs) > self.head.outputs.out_features:
            raise UserError(
                f"This `cem` has room for {self.head.outputs.out_features} tasks, and its first weights depend on "
                f"that number. Train it with `room: {len(vocabulary.outputs)}`, or the most tasks that you expect."
            )
        self.head.set_tasks(len(vocabulary.outputs), self.config.room)

    def bytes_learned(self, samples: int) -> int:
        """Adam's two moments go on from task to task."""
        return 2 * sum(each.nbytes for each in self.parameters())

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
        objective = Objective(config, task, held, before, self.is_binary)
        phase = StackablePhase(
            self.parameters(),
            config.epochs,
            config.lr,
            partial(self._batches, objective),
            final_lr=None if config.final_lr is None else min(config.final_lr, config.lr),
            keep_optimizer=True,
            form=objective if self.cnn else objective.form,
            constants=objective.constants,
            draw=partial(self._draw, objective),
            annotate=objective.annotate,
            forward=self._logits_and_concepts,
            terms=partial(self._loss, objective),
            refresh=("codes", held, self._encode) if objective.replays_concepts else None,
        )
        return [phase]

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.head(self._features(inputs), interventions)

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        mixed = self.predict(inputs, interventions).embeddings
        assert mixed is not None
        return (mixed * self.head.outputs.weight[output]).view(len(mixed), self.config.concepts, -1).sum(2)

    def _features(self, inputs: Inputs, step: Step | None = None) -> Tensor:
        if self.cnn:
            return self.cnn(inputs["pixels"], step, self.config.augment)
        return self.standardiser(inputs["pooled"]) if self.standardiser else inputs["pooled"]

    def _encode(self, inputs: Inputs) -> Tensor:
        return self.head.embed(self._features(inputs))[1] >= 0

    @torch.no_grad()
    def _outputs(self, samples: Samples) -> Outputs:
        parts = [self.predict(part.inputs()) for part in samples.chunks(self.chunk)]
        concepts = [part.concepts for part in parts if part.concepts is not None]
        return Outputs(samples.ids, torch.cat([part.logits for part in parts]), torch.cat(concepts))

    def _batches(self, objective: Objective, rng: np.random.Generator) -> Iterator[Samples]:
        if objective.replays_concepts:
            with torch.no_grad():
                self.codes = torch.cat(
                    [self._encode(part.inputs()) for part in objective.held.chunks(self.chunk)]
                )
        return self._draw(objective, rng)

    def _draw(self, objective: Objective, rng: np.random.Generator) -> Iterator[Samples]:
        task, held = objective.task, objective.held
        earlier = held[held.tasks < task.index]
        batches = balanced_batches if self.is_binary else shuffled_batches
        for batch in batches(task.train, self.config.batch_size, rng):
            yield batch + earlier[spread_over(earlier.tasks, objective.replayed, rng)]

    def _logits_and_concepts(self, inputs: Inputs, step: Step | None) -> list[Tensor]:
        prediction = self.head(self._features(inputs, step))
        return [prediction.logits, prediction.concepts]

    def _loss(
        self, objective: Objective, outputs: Sequence[Tensor], packed: Tensor, new: int, constants: Constants
    ) -> Terms:
        logits, concepts = outputs
        return objective.loss(
            logits.float(), concepts.float(), self.codes, Batch.unpacked(packed, new), constants
        )
