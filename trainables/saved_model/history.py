"""What a model keeps of its data beside its exemplars, so that it can be scored and calibrated again."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from datagen.protocol.source import Split
from trainables.samples import Samples
from trainables.saved_model.digests import Digests
from trainables.training.stream import Stream

MOST_VALIDATION_BYTES = 2**28
"""Patch tokens take 0.3 MB an image, so a model may keep only every second validation image, or third."""


@dataclass(frozen=True)
class History:
    digests: Digests
    validation: Samples | None
    """In order of id. None for a model that began in an earlier format, and so lacks its first ones."""
    stride: int | None
    """Of each class's validation images, `validation` has one in so many."""


def history_of(stream: Stream) -> History:
    """That of a final run."""
    val = stream.held_out("val")
    stride = max(1, math.ceil(len(val) * stream.sample_bytes / MOST_VALIDATION_BYTES))
    return History(digests_of(stream), by_id(thinned(val, stride)), stride)


def digests_of(stream: Stream) -> Digests:
    """Of the images that `stream` has files for."""
    plan = stream.plan
    everything = stream.task(plan.steps - 1, 0, everything=True)
    ids: dict[Split, np.ndarray] = {
        "train": np.concatenate([everything.train.ids, everything.unlabelled.ids]),
        "val": everything.val.ids,
    }
    if any(shard.split == "test" for shard in plan.shards):
        ids["test"] = stream.held_out("test").ids
    return Digests.of_plan(plan, ids)


def thinned(samples: Samples, stride: int) -> Samples:
    """The first of every `stride` samples with the same task and label."""
    earlier: Counter[tuple[int, int]] = Counter()
    is_kept = np.zeros(len(samples), bool)
    for row, kind in enumerate(zip(samples.tasks.tolist(), samples.labels.tolist(), strict=True)):
        is_kept[row] = earlier[kind] % stride == 0
        earlier[kind] += 1
    return samples[is_kept]


def by_id(samples: Samples) -> Samples:
    return samples[np.argsort(samples.ids)]
