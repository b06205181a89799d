"""Label-Free CBM (Oikarinen et al. 2023): concepts fitted to image-text similarities, and a sparse class layer."""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, one_hot

from trainables.baselines.bottleneck import AlignedBottleneck, BottleneckConfig, grown
from trainables.parts.concept_losses import cubed_cosine
from trainables.parts.disk_rows import DiskRows
from trainables.parts.elastic_net import ElasticNet, minimise
from trainables.samples import Inputs, Samples
from trainables.task import Phase, Step, Task, Vocabulary

_BEST_IMAGES = 5


class LabelFreeConfig(BottleneckConfig):
    batch_size: int = Field(256, ge=4, description="The whole batch, over which columns are compared.")
    epochs: int = Field(20, ge=1, description="Epochs of the concept layer, for each experience.")
    cutoff: float = Field(
        0.45, ge=-1, le=1, description="Drop concepts that fit worse than this on validation."
    )
    least_similarity: float = Field(
        -1.0,
        ge=-1,
        le=1,
        description="First drop concepts whose five best images average no more. Its authors have 0.25, for CLIP.",
    )
    elastic_net: ElasticNet = ElasticNet()


class ProjectedBottleneck(AlignedBottleneck):
    """Its scores are a linear map of the features, and its class layer is solved and not trained."""

    class_weight: Tensor
    class_bias: Tensor

    def __init__(self, config: BottleneckConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.projection = nn.Parameter(torch.zeros(0, shapes["pooled"][0]))
        self.register_buffer("class_weight", torch.zeros(0, 0))
        self.register_buffer("class_bias", torch.zeros(0))

    def grow(self, vocabulary: Vocabulary) -> None:
        super().grow(vocabulary)
        (classes, concepts), width = self.table.shape, self.projection.shape[1]
        fresh = torch.empty(concepts, width).uniform_(-(width**-0.5), width**-0.5)
        self.projection = nn.Parameter(grown(self.projection, fresh))
        self.class_weight = grown(self.class_weight, torch.zeros(classes, concepts))
        self.class_bias = grown(self.class_bias, torch.zeros(classes))

    def class_layer(self) -> tuple[Tensor, Tensor]:
        return self.class_weight, self.class_bias


class LabelFreeCBM(ProjectedBottleneck):
    """After each experience, the concepts are chosen and the class layer is solved afresh."""

    Config = LabelFreeConfig
    version = 3
    config: LabelFreeConfig
    kept: Tensor
    """[C] 1 for a concept in use. A dropped one scores 0."""

    def __init__(self, config: LabelFreeConfig, shapes: Mapping[str, tuple[int, ...]]) -> None:
        super().__init__(config, shapes)
        self.register_buffer("kept", torch.ones(0))

    def grow(self, vocabulary: Vocabulary) -> None:
        super().grow(vocabulary)
        self.kept = grown(self.kept, torch.ones(self.table.shape[1]))

    def begin_task(self, task: Task) -> list[Phase]:
        self.learn_from_teacher(task)
        return [self.phase(task, [self.projection], self._loss)]

    def end_task(self, task: Task) -> None:
        train = task.train + self.buffer.recall(task)
        fit = self._fit_on(task.val if len(task.val) > 1 else train)
        fit = fit.masked_fill(self._is_absent(train), -torch.inf)
        self.kept = (fit >= fit.max().clamp(max=self.config.cutoff)).float()  # The best one always stays.
        self.centre, self.spread = self.tabulate(train, self._project).statistics()
        self.class_weight, self.class_bias = fit_elastic_net(
            self.tabulate(train, self.scores),
            torch.from_numpy(train.labels).to(self.table.device),
            len(self.table),
            self.config.elastic_net,
        )
        super().end_task(task)

    def scores(self, inputs: Inputs) -> Tensor:
        return (self._project(inputs) - self.centre) / self.spread * self.kept

    def _project(self, inputs: Inputs) -> Tensor:
        with torch.autocast(self.table.device.type, enabled=False):  # Centring would leave few bits.
            return linear(normalize(inputs["pooled"], dim=1), self.projection)

    def _loss(self, step: Step) -> Tensor:
        scores, targets = step.gather(self._project(step.inputs)), step.gather(self.similarities(step.inputs))
        return -cubed_cosine(scores, targets).mean()

    def _is_absent(self, samples: Samples) -> Tensor:
        """[C] The concepts that no images show, by `least_similarity`. The best shown one always stays."""
        best = self.concept_text.new_zeros(0, len(self.concept_text))
        for chunk in samples.chunks():
            best = torch.cat([best, self.similarities(chunk.inputs())]).sort(0).values[-_BEST_IMAGES:]
        shown = best.mean(0)
        return (shown <= self.config.least_similarity) & (shown < shown.max())

    def _fit_on(self, samples: Samples) -> Tensor:
        """[C] The cubed cosine over all `samples`, a few concepts at a time."""
        scores, targets = self.tabulate(samples, self._project), self.tabulate(samples, self.similarities)
        blocks = [slice(start, start + 64) for start in range(0, scores.columns, 64)]
        return torch.cat([cubed_cosine(scores[:, block], targets[:, block]) for block in blocks])


def fit_elastic_net(
    features: DiskRows, labels: Tensor, classes: int, net: ElasticNet
) -> tuple[Tensor, Tensor]:
    """The weight [K, C] and bias [K]. `features` [n, C] must be centred, and are read once in each iteration."""
    gram = torch.zeros(features.columns, features.columns, device=features.device)
    for rows in features.slices():
        gram += features[rows].T @ features[rows] / len(features)

    def gradient(weight: Tensor, bias: Tensor) -> Tensor:
        total = weight.new_zeros(classes, features.columns + 1)
        for rows in features.slices():
            values = features[rows]
            errors = linear(values, weight, bias).softmax(1) - one_hot(labels[rows], classes)
            total[:, :-1] += errors.T @ values
            total[:, -1] += errors.sum(0)
        return total / len(features)

    return minimise(gradient, gram, gram.new_zeros(classes, features.columns + 1), net)
