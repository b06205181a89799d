"""How like its training images a model finds a new one, so that it can answer "none of these"."""

import math
from dataclasses import dataclass, fields

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import normalize

from datagen.common.errors import UserError
from trainables.samples import Samples

FAMILIARITY = "familiarity.safetensors"
_A_CLASS = 100
"""So many images settle a class's mean."""


@dataclass(frozen=True)
class Familiarity:
    """An image's score is the cosine between its pooled feature and the nearest class mean."""

    means: Tensor
    """[K, d] Of unit length, or zero for a class without images."""
    scores: Tensor
    """[n] Those of the validation images."""
    labels: Tensor
    """[n] Their classes."""

    @classmethod
    def empty(cls, width: int) -> "Familiarity":
        return cls(torch.zeros(0, width), torch.zeros(0), torch.zeros(0, dtype=torch.int64))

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
        """With the means of the classes that it lacks, and with the scores of more validation images."""
        means = [*self.means]
        for label in range(len(means), classes):
            rows = np.flatnonzero(train.labels == label)
            own = train[rows[:: max(1, len(rows) // _A_CLASS)]]
            total = sum(
                (features.sum(0) for features in _unit_features(own)), torch.zeros(self.means.shape[1])
            )
            means.append(normalize(total, dim=0))
        grown = Familiarity(torch.stack(means), self.scores, self.labels)
        scores = torch.cat([self.scores, *map(grown.score, _unit_features(val))])
        return Familiarity(grown.means, scores, torch.cat([self.labels, torch.from_numpy(val.labels)]))

    def keeping(self, classes: Tensor) -> "Familiarity":
        """Only those of the mask `classes` [K]."""
        kept, renumbered = classes[self.labels], classes.cumsum(0) - 1
        return Familiarity(self.means[classes], self.scores[kept], renumbered[self.labels[kept]])


def _unit_features(samples: Samples) -> list[Tensor]:
    return [normalize(chunk.inputs()["pooled"].cpu(), dim=1) for chunk in samples.reading("pooled").chunks()]
