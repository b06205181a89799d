"""Holding validation and test images out of a data set that lacks those splits."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from datagen.common.errors import UserError
from datagen.files.digests import Photo
from datagen.manifest.checks import too_few_images
from datagen.manifest.table import Origins, Pools
from datagen.protocol.source import Split
from datagen.protocol.ties import tied_sets

_HELD_OUT: tuple[Split, ...] = ("test", "val")
_Unit = list[tuple[int, Photo]]
"""Photographs that must stay in one split, each with its class."""


@dataclass(kw_only=True)
class Division:
    """Divides a class by the seed and content alone. Sizes cap each class, after validation is held out.

    A smaller cap keeps the start of a larger one.
    """

    train_size: int | None = None
    val_size: int | None = None
    test_size: int | None = None
    val_fraction: float = 0.1
    test_fraction: float = 0.2
    seed: int = 0
    hold_out: bool = True
    """If false, all images are for training, and also stand for the other splits."""
    originals: Mapping[str, str] = field(default_factory=dict)
    """For the digest of each photograph with a near copy, the one that stands for all its copies."""

    def original(self, photo: Photo) -> str:
        """Equal for the copies of one image."""
        return self.originals.get(photo.digest, photo.digest)

    def divide(self, pools: Pools, what: str) -> Pools:
        """All three splits, with those that `pools` lacks held out of train. `what` names the class."""
        if not self.hold_out:
            every = sorted((photo for photos in pools.values() for photo in photos), key=self._rank)
            return {"train": every, "val": every[: self.val_size], "test": every[:1]}
        for split, photos in pools.items():
            if not photos:
                raise UserError(f"{what} has no {split} images. Add some, or remove the class.")
        splits = {split: sorted(photos, key=self._rank) for split, photos in pools.items()}
        train = splits["train"]
        if "test" not in splits:
            splits["test"], train = self._hold_out(train, self._wanted("test", len(train)))
        if "val" not in splits:
            splits["val"], train = self._hold_out(train, self._wanted("val", len(train)))
        if not train:
            raise too_few_images(what, len(set(map(self.original, pools["train"]))), list(pools))
        return {
            "train": train[: self.train_size],
            "val": splits["val"][: self.val_size],
            "test": splits["test"][: self.test_size],
        }

    def divide_together(self, classes: Sequence[Pools], origins: Origins) -> list[Pools]:
        """Hold out the missing splits, such that no group or copy is in two, even across classes.

        A class with too few groups gets an empty split.
        """
        photos = [(index, photo) for index, pools in enumerate(classes) for photo in pools["train"]]
        photos.sort(key=lambda each: self._rank(each[1]))
        marks = [{self.original(photo), *origins.get(photo.path, ())} for _, photo in photos]
        units = [[photos[at] for at in members] for members in tied_sets(marks)]
        # The order of their first photographs would bring the large units first.
        units.sort(key=lambda unit: hashlib.sha256(self._rank(unit[0][1])[0]).digest())
        parts: dict[Split, list[_Unit]] = {}
        missing: list[Split] = [split for split in _HELD_OUT if split not in classes[0]]
        for done, split in enumerate(missing):
            sizes = Counter(index for unit in units for index, _ in unit)
            wanted = {index: self._wanted(split, size) for index, size in sizes.items()}
            parts[split], units = _hold_out_units(units, wanted, spare=len(missing) - done)
        return _with_parts(classes, {**parts, "train": units})

    def _wanted(self, split: Split, size: int) -> int:
        if split == "test":
            return round(self.test_fraction * size)
        return self.val_size or round(self.val_fraction * size)

    def _rank(self, photo: Photo) -> tuple[bytes, str]:
        return hashlib.sha256(f"{self.seed} {self.original(photo)}".encode()).digest(), photo.path

    def _hold_out(self, ranked: list[Photo], count: int) -> tuple[list[Photo], list[Photo]]:
        """The first `count` photographs, at least one, with all their copies; and the rest."""
        taken = max(count, 1)
        while taken < len(ranked) and self.original(ranked[taken]) == self.original(ranked[taken - 1]):
            taken += 1
        return ranked[:taken], ranked[taken:]


def _hold_out_units(
    units: list[_Unit], wanted: dict[int, int], spare: int
) -> tuple[list[_Unit], list[_Unit]]:
    """Those that bring the classes nearer their `wanted` counts, and the rest. A class keeps `spare` units."""
    left = Counter(index for unit in units for index in {index for index, _ in unit})
    held: Counter[int] = Counter()
    taken, rest = [], []
    for unit in units:
        counts = Counter(index for index, _ in unit)
        gain = sum(count * (2 * (wanted[index] - held[index]) - count) for index, count in counts.items())
        is_wanted = gain > 0 or not all(held[index] for index in counts)
        if is_wanted and all(left[index] > spare for index in counts):
            held.update(counts)
            left.subtract(counts.keys())
            taken.append(unit)
        else:
            rest.append(unit)
    return taken, rest


def _with_parts(classes: Sequence[Pools], parts: dict[Split, list[_Unit]]) -> list[Pools]:
    divided: list[Pools] = [{**pools, **{split: [] for split in parts}} for pools in classes]
    for split, units in parts.items():
        for unit in units:
            for index, photo in unit:
                divided[index][split].append(photo)
    return divided
