"""CI-CBM (Javadi et al. 2026): a label-free bottleneck that distils its old concepts, and stores no image."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import linear, normalize, one_hot, pad

from trainables.baselines.bottleneck import BottleneckConfig, grown
from trainables.baselines.label_free import ProjectedBottleneck
from trainables.parts.concept_losses import cubed_cosine
from trainables.parts.elastic_net import ElasticNet, minimise
from trainables.parts.replay import Budget
from trainables.parts.scaling import floored
from trainables.samples import Inputs, Samples, upload
from trainables.task import Phase, Step, Task, Vocabulary


class NoBudget(Budget):
    per_class: int = Field(0, ge=0, description="How many exemplars each class keeps. The paper keeps none.")


class CICBMConfig(BottleneckConfig):
    batch_size: int = Field(512, ge=4, description="The whole batch, over which columns are compared.")
    epochs: int = Field(20, ge=1, description="Epochs of the concept layer, for each experience.")
    distillation: float = Field(2.0, ge=0, description="The weight of keeping the old concepts' scores.")
    buffer: NoBudget = NoBudget()
    elastic_net: ElasticNet = ElasticNet()


@dataclass(frozen=True)
class Examples:
    """N examples for the class layer. Each is the concept scores of a real image, plus one of a few shifts."""

    scores: Tensor
    """[n, C]"""
    shifts: Tensor
    """[G, C]"""
    score_of: Tensor
    """[N] A row of `scores`."""
    shift_of: Tensor
    """[N] A row of `shifts`."""
    classes: Tensor
    """[N]"""

    def moments(self) -> tuple[Tensor, Tensor]:
        """Their mean [C] and covariance [C, C]."""
        blocks = list(zip(self.score_of.split(4096), self.shift_of.split(4096), strict=True))
        mean = self.scores[self.score_of].mean(0) + self.shifts[self.shift_of].mean(0)
        centred = (self.scores[scores] + self.shifts[shifts] - mean for scores, shifts in blocks)
        return mean, sum((rows.T @ rows for rows in centred), mean.new_zeros(())) / len(self.classes)

    def gradient(self, weight: Tensor, bias: Tensor) -> Tensor:
        """[K, C + 1] Of the mean cross-entropy. Each image is multiplied once, however many classes borrow it."""
        logits = linear(self.scores, weight)[self.score_of].add_(
            linear(self.shifts, weight, bias)[self.shift_of]
        )
        errors = logits.softmax(1)
        errors[torch.arange(len(errors), device=errors.device), self.classes] -= 1
        by_score = errors.new_zeros(len(self.scores), len(weight)).index_add_(0, self.score_of, errors)
        by_shift = errors.new_zeros(len(self.shifts), len(weight)).index_add_(0, self.shift_of, errors)
        of_weight = by_score.T @ self.scores + by_shift.T @ self.shifts
        return torch.cat([of_weight, by_shift.sum(0)[:, None]], 1) / len(errors)


class CICBM(ProjectedBottleneck):
    """An old class borrows the images of the nearest new one, moved to its own mean, to train the class layer."""

    Config = CICBMConfig
    version = 2
    only_for_learning = ("sums", "counts")
    config: CICBMConfig
    sums: Tensor
    """[K, d] Of each class's features."""
    counts: Tensor

    def __init__(self, config: CICBMConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("sums", torch.zeros(0, shapes["pooled"][0]))
        self.register_buffer("counts", torch.zeros(0))
        self.learned_concepts = 0

    def grow(self, vocabulary: Vocabulary) -> None:
        self.learned_concepts = len(self.projection)
        super().grow(vocabulary)
        self.sums = grown(self.sums, torch.zeros(len(self.table), self.sums.shape[1]))
        self.counts = grown(self.counts, torch.zeros(len(self.table)))

    def begin_task(self, task: Task) -> list[Phase]:
        self.learn_from_teacher(task)
        before = self.projection[: self.learned_concepts].detach().clone()
        return [self.phase(task, [self.projection], partial(self._loss, before))]

    def end_task(self, task: Task) -> None:
        for chunk in task.train.chunks():
            members = one_hot(upload(chunk.labels, self.sums.device), len(self.counts)).to(self.sums)
            self.sums += members.T @ chunk.inputs()["pooled"]
            self.counts += members.sum(0)
        examples = self._examples(task.train, self.buffer.recall(task))
        self.centre, covariance = examples.moments()
        self.spread = floored(covariance.diagonal().sqrt())
        examples.scores.sub_(self.centre).div_(self.spread)
        examples.shifts.div_(self.spread)
        self.class_weight, self.class_bias = minimise(
            examples.gradient,
            covariance / self.spread.outer(self.spread),
            torch.cat([self.class_weight, self.class_bias[:, None]], 1),
            self.config.elastic_net,
        )
        super().end_task(task)

    def scores(self, inputs: Inputs) -> Tensor:
        return (self._project(inputs, self.projection) - self.centre) / self.spread

    def _project(self, inputs: Inputs, projection: Tensor) -> Tensor:
        with torch.autocast(self.table.device.type, enabled=False):  # Centring would leave few bits.
            return linear(inputs["pooled"], projection)

    def _loss(self, before: Tensor, step: Step) -> dict[str, Tensor]:
        """`before` is the projection onto the old concepts, as the last experience left it."""
        scores = step.gather(self._project(step.inputs, self.projection))
        terms = {"concepts": -cubed_cosine(scores, step.gather(self.similarities(step.inputs))).mean()}
        if len(before):
            kept = cubed_cosine(scores[:, : len(before)], step.gather(self._project(step.inputs, before)))
            terms["distillation"] = -self.config.distillation * kept.mean()
        return terms

    def _examples(self, new: Samples, held: Samples) -> Examples:
        """The real images, unshifted, and for each class without new ones those that it borrows."""
        real = new + held
        scores = torch.cat([self._project(chunk.inputs(), self.projection) for chunk in real.chunks()])
        classes = upload(real.labels, scores.device)
        means, present = self.sums / self.counts.clamp(min=1)[:, None], classes[: len(new)].unique()
        is_old = (self.counts > 0).index_fill(0, present, False)
        old = is_old.nonzero()[:, 0]
        lenders = present[(normalize(means[old], dim=1) @ normalize(means[present], dim=1).T).argmax(1)]
        borrower, borrowed = (lenders[:, None] == classes[: len(new)]).nonzero().T
        return Examples(
            scores,
            shifts=pad(linear(means[old] - means[lenders], self.projection), (0, 0, 1, 0)),
            score_of=torch.cat([torch.arange(len(real), device=scores.device), borrowed]),
            shift_of=torch.cat([torch.zeros_like(classes), 1 + borrower]),
            classes=torch.cat([classes, old[borrower]]),
        )
