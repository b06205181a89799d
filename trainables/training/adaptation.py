"""Tuning a backbone on the first task, before any method sees it, as RanPAC (McDonnell et al. 2023) does."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from datagen.features.backbones.spec import Backbone
from trainables.method import Method, shuffled_batches
from trainables.samples import FeatureSource, Samples
from trainables.task import Phase, Step
from trainables.training.stream import Stream

_BATCH = 16
_SCALE = 16
"""Of the cosines, which alone would be too flat for a softmax."""
_RATE = 1e-3
_RATE_WITH_ADAPTERS = 1e-2
"""They start at zero, and so have further to go. The blocks get `tune_rate` of either rate."""


class Prototypes(Method):
    """A cosine classifier that is thrown away afterwards. Each yes-or-no task has two prototypes of its own.

    They start as the means of the pretrained features, because a random head would first distort those.
    """

    def __init__(self, stream: Stream, train: Samples) -> None:
        super().__init__(None, {})
        self._is_binary = not stream.plan.scenario.outputs_grow
        pooled = {"pooled": stream.plan.shapes["pooled"]}
        self._train = replace(train, source=replace(train.source, shapes=pooled))
        pretrained = replace(train, source=FeatureSource(train.source.reader, pooled, stream.device))
        self._kinds = np.unique(self._kind_of(train))
        sums = torch.zeros(len(self._kinds), *pooled["pooled"][0])
        for chunk in pretrained.chunks():
            sums.index_add_(0, self._targets(chunk), normalize(chunk.inputs()["pooled"]).cpu())
        self.weight = nn.Parameter((normalize(sums) * sums.shape[1] ** 0.5).to(stream.device))

    def phase(self, backbone: Backbone) -> Phase:
        rate = _RATE_WITH_ADAPTERS if backbone.adapter else _RATE
        batches = partial(shuffled_batches, self._train, _BATCH)
        return Phase([self.weight], backbone.tune_epochs, rate, batches, self._loss, final_lr=rate / 10)

    def _kind_of(self, samples: Samples) -> np.ndarray:
        return 2 * samples.tasks + samples.labels if self._is_binary else samples.labels

    def _targets(self, samples: Samples) -> Tensor:
        return torch.from_numpy(self._kinds.searchsorted(self._kind_of(samples)))

    def _loss(self, step: Step) -> Tensor:
        logits = _SCALE * step.gather(normalize(step.inputs["pooled"]) @ normalize(self.weight).T)
        if self._is_binary:
            of_others = torch.from_numpy(self._kinds // 2 != step.samples.tasks[:, None])
            logits = logits.masked_fill(of_others.to(logits.device), -torch.inf)
        return cross_entropy(logits, self._targets(step.samples).to(logits.device))
