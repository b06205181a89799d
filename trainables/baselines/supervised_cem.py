"""The standard Concept Embedding Model (Espinosa Zarlenga et al. 2022), which is given concept labels."""

from collections.abc import Callable, Mapping
from functools import partial

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, leaky_relu, linear

from trainables.baselines.bottleneck import grown
from trainables.method import Method, MethodConfig, Needs
from trainables.parts.concept_embeddings import mixed_embeddings
from trainables.parts.concept_losses import weighted_bce
from trainables.parts.replay import Budget, Exemplars, replay_batches
from trainables.parts.scaling import Standardiser
from trainables.samples import Inputs
from trainables.task import Phase, Prediction, Step, Task, Vocabulary

_DAMPING = 1.0


class Loss(MethodConfig):
    concepts: float = Field(5.0, ge=0, description="The weight of the concepts' weighted BCE.")


class SupervisedCEMConfig(MethodConfig):
    embedding: int = Field(16, ge=1, description="The width of each concept's two embeddings.")
    intervened: float = Field(
        0.25, ge=0, le=1, description="RandInt: the chance that a concept is set to its label in training."
    )
    epochs: int = Field(10, ge=1, description="Epochs for each experience.")
    batch_size: int = Field(128, ge=2, description="The whole batch, over all workers. Half is replayed.")
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate.")
    loss: Loss = Loss()
    buffer: Budget = Budget()


class SupervisedCEM(Method):
    """A concept mixes an active and an inactive embedding by its probability. Its layers grow, and it replays."""

    Config = SupervisedCEMConfig
    version = 1
    kinds = ("classes",)
    streams = ("blurry", "one_pass")
    config: SupervisedCEMConfig
    table: Tensor

    def __init__(self, config: SupervisedCEMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        (width,) = shapes["pooled"]
        self.standardiser, self.buffer = Standardiser(width), Exemplars(config.buffer)
        self.score = nn.Linear(2 * config.embedding, 1)
        self.pair_weight, self.pair_bias = nn.Parameter(torch.zeros(0, width)), nn.Parameter(torch.zeros(0))
        self.class_weight, self.class_bias = nn.Parameter(torch.zeros(0, 0)), nn.Parameter(torch.zeros(0))
        self.register_buffer("table", torch.zeros(0, 0), persistent=False)

    @classmethod
    def needs(cls, config: SupervisedCEMConfig) -> Needs:
        return Needs(concepts=True)

    def grow(self, vocabulary: Vocabulary) -> None:
        assert vocabulary.table is not None
        self.table, width = vocabulary.table, self.pair_weight.shape[1]
        classes, mixed = len(self.table), self.table.shape[1] * self.config.embedding
        fresh = torch.empty(2 * mixed, width).uniform_(-(width**-0.5), width**-0.5)
        self.pair_weight = nn.Parameter(grown(self.pair_weight, fresh))
        self.pair_bias = nn.Parameter(grown(self.pair_bias, torch.zeros(2 * mixed)))
        self.class_weight = nn.Parameter(grown(self.class_weight, torch.zeros(classes, mixed)))
        self.class_bias = nn.Parameter(grown(self.class_bias, torch.zeros(classes)))

    def begin_task(self, task: Task) -> list[Phase]:
        if task.index == 0 and not task.part:
            self.standardiser.fit((chunk.inputs()["pooled"] for chunk in task.train.chunks()), _DAMPING)
        batches = partial(replay_batches, task.train, self.buffer.recall(task), self.config.batch_size)
        return [Phase(self.parameters(), self.config.epochs, self.config.lr, batches, self._loss)]

    def end_task(self, task: Task) -> None:
        self.buffer.remember(task)

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        return self.predictor(inputs)(interventions)

    def predictor(self, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        pairs, concepts = self._embed(inputs)

        def predict(interventions: Tensor | None) -> Prediction:
            mixed = mixed_embeddings(pairs, concepts, interventions).flatten(1)
            return Prediction(linear(mixed, self.class_weight, self.class_bias), concepts)

        return predict

    def concept_shares(self, inputs: Inputs, output: int, interventions: Tensor | None = None) -> Tensor:
        mixed = mixed_embeddings(*self._embed(inputs), interventions)
        return (mixed * self.class_weight[output].view(mixed.shape[1:])).sum(2)

    def _embed(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Each concept's pair of embeddings [n, C, 2e], and its logit [n, C]."""
        pairs = leaky_relu(linear(self.standardiser(inputs["pooled"]), self.pair_weight, self.pair_bias))
        pairs = pairs.unflatten(1, (-1, 2 * self.config.embedding))
        return pairs, self.score(pairs)[..., 0]

    def _loss(self, step: Step) -> dict[str, Tensor]:
        labels = step.samples.concept_labels(self.table)
        is_left = torch.from_numpy(step.rng.random(tuple(labels.shape)) >= self.config.intervened)
        interventions = labels.masked_fill(is_left.to(labels.device), torch.nan)
        prediction = self.predict(step.inputs, step.local(interventions))
        assert prediction.concepts is not None
        return {
            "classes": cross_entropy(step.gather(prediction.logits).float(), step.labels),
            "concepts": self.config.loss.concepts
            * weighted_bce(step.gather(prediction.concepts), labels).mean(),
        }
