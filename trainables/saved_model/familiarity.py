"""How like its training images a model finds a new one, so that it can answer "none of these"."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import normalize, pad

from datagen.common.errors import UserError
from trainables.samples import Samples

FAMILIARITY = "familiarity.safetensors"


@dataclass(frozen=True)
class Familiarity:
    """An image's score is the cosine between its pooled feature and the nearest class mean."""

    means: Tensor
    """[K, d] Of unit length, or zero for a class without images."""
    lengths: Tensor
    """[K] Of the sums that they were scaled from, so that images of a later domain can be added."""
    scores: Tensor
    """[n] Those of the validation images."""
    labels: Tensor
    """[n] Their classes."""

    @classmethod
    def empty(cls, width: int) -> "Familiarity":
        return cls(torch.zeros(0, width), torch.zeros(0), torch.zeros(0), torch.zeros(0, dtype=torch.int64))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Familiarity":
        return cls(**load(data))

    def to_bytes(self) -> bytes:
        return save({field.name: getattr(self, field.name).contiguous() for field in fields(self)})

    def score(self, pooled: Tensor) -> Tensor:
        return (normalize(pooled.float().cpu(), dim=1) @ self.means.T).amax(1)

    def threshold(self, rate: float) -> float:
        """A new image of the model's own classes scores less with a chance of at most `rate`."""
        if not 0 < rate < 1:
            raise UserError(f"The rate of false refusals is {rate}. Give a share, such as 0.05.")
        if (rank := math.floor(rate * (len(self.scores) + 1) + 1e-9)) < 1:
            least = math.ceil(1000 / (len(self.scores) + 1)) / 1000
            raise UserError(
                f"This model had {len(self.scores):,} validation images, too few for a rate of {rate:g}. "
                f"Give at least {least:g}, or train it with a larger `data.val_size`."
            )
        return float(self.scores.sort().values[min(rank, len(self.scores)) - 1])

    @torch.no_grad()
    def extended(self, classes: int, train: Samples, val: Samples) -> "Familiarity":
        """With more training images, and with the scores of more validation images."""
        sums = pad(self.means * self.lengths[:, None], (0, 0, 0, classes - len(self.means)))
        for features, labels in _unit_features(train):
            sums.index_add_(0, labels, features)
        grown = replace(self, means=normalize(sums, dim=1), lengths=sums.norm(dim=1))
        scores = torch.cat([self.scores, *(grown.score(features) for features, _ in _unit_features(val))])
        scores, order = scores.sort(stable=True)
        return replace(
            grown, scores=scores, labels=torch.cat([self.labels, torch.from_numpy(val.labels)])[order]
        )

    def without_scores(self) -> "Familiarity":
        return replace(self, scores=self.scores[:0], labels=self.labels[:0])

    def keeping(self, classes: Tensor) -> "Familiarity":
        """Only those of the mask `classes` [K]."""
        kept, renumbered = classes[self.labels], classes.cumsum(0) - 1
        labels = renumbered[self.labels[kept]]
        return Familiarity(self.means[classes], self.lengths[classes], self.scores[kept], labels)


def _unit_features(samples: Samples) -> Iterator[tuple[Tensor, Tensor]]:
    """Chunks [n, d], each with its labels [n]."""
    for chunk in samples.reading("pooled").chunks():
        yield normalize(chunk.inputs()["pooled"].cpu(), dim=1), torch.from_numpy(chunk.labels)
