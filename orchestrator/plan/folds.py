"""`data.folds`: the training and test images of a data set, dealt into parts that are each tested once."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from datagen.common.errors import UserError
from datagen.common.keys import random_stream
from datagen.protocol.source import Census, Split
from datagen.storage.data_set import Shard

_DEALT: tuple[Split, ...] = ("train", "test")


def sample_id(group: int, split: Split, row: int) -> int:
    return Shard(group, split, 0, 0).first_id + row


def ties_of(census: Census) -> dict[int, int]:
    """For each sample that is tied to others, the id of the first of them."""
    sets = [[sample_id(*place) for place in places] for places in census.ties]
    return {sample: ids[0] for ids in sets for sample in ids}


def deal(census: Census, titles: Sequence[str], folds: int, seed: int) -> list[list[int]]:
    """The ids in each fold. Every class is spread evenly, and tied samples stay together."""
    units = _units(census, ties_of(census))
    units = [units[at] for at in random_stream(seed, "folds").permutation(len(units))]
    units.sort(key=len, reverse=True)  # Small ones are left to even things out.
    counts, dealt = np.zeros((folds, len(titles)), np.int64), [list[int]() for _ in range(folds)]
    sizes = np.array([sum(sum(by_split[split]) for split in _DEALT) for by_split in census.counts])
    for unit in units:
        groups, added = map(list, zip(*Counter(unit.values()).items(), strict=True))
        fullness = (counts[:, groups] / sizes[groups] ** 2) @ added
        fold = int(np.lexsort((counts.sum(1), fullness))[0])
        counts[fold, groups] += added
        dealt[fold] += unit
    for title, filled in zip(titles, (counts > 0).sum(0), strict=True):
        if filled < folds:
            raise UserError(
                f"`data.folds` is {folds}, and the images of {title!r} reach only {filled} of them, as copies and "
                "groups stay together. Lower it, or add images."
            )
    return dealt


def _units(census: Census, ties: Mapping[int, int]) -> list[dict[int, int]]:
    """Each has the group of each of its samples, by id."""
    units: dict[int, dict[int, int]] = {}
    for group, by_split in enumerate(census.counts):
        for split in _DEALT:
            for row in range(sum(by_split[split])):
                sample = sample_id(group, split, row)
                units.setdefault(ties.get(sample, sample), {})[sample] = group
    return list(units.values())
