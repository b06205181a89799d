"""A class that a model learned before format 4, which kept no digests of its images."""

import copy
from dataclasses import replace
from itertools import compress

from datagen.photos.sources import PhotoSource
from datagen.protocol.source import Group, Source
from orchestrator.experiment.schema import DIVISION, Data
from trainables.saved_model.card import Division

_SPLITTING = DIVISION - {"top"}
"""The keys of `data` that decide which of a class's images are for training."""


def divided_again(source: Source, index: int, name: str, division: Division, data: Data) -> Group:
    """With the images that it was learned from. Only equal files and a named column were kept together then."""
    if isinstance(source, PhotoSource):
        source = copy.copy(source)
        source.hold_out, source.finds_ties, source.originals = not division.all_images, False, {}
        for key in _SPLITTING:
            setattr(source, key, getattr(data, key))
    group = source.read_group(index)
    if division.shots is None:
        return group
    samples = list(group.samples)
    train = [sample for sample in samples if sample.split == "train"]
    others = [sample for sample in samples if sample.split != "train"]
    return replace(group, samples=[*compress(train, division.shots.kept(name, len(train))), *others])
