"""Holding validation and test images out of a data set that lacks those splits."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from datagen.common.errors import UserError
from datagen.files.digests import Photo
from datagen.files.listing import printable
from datagen.photos.layout import Pools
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
            splits["test"], train = _hold_out(train, self._wanted("test", len(train)))
        if "val" not in splits:
            splits["val"], train = _hold_out(train, self._wanted("val", len(train)))
        if not train:
            distinct = len({photo.digest for photo in pools["train"]})
            held_out = " and ".join(split for split in ("val", "test") if split not in pools)
            raise UserError(
                f"{what} has too few images: {distinct} distinct, and none is left for training once "
                f"{held_out} images are held out. Add images, remove the class, or hold out fewer "
                "(val_size, val_fraction, test_fraction)."
            )
        return {
            "train": train[: self.train_size],
            "val": splits["val"][: self.val_size],
            "test": splits["test"][: self.test_size],
        }

    def divide_by_origin(
        self, classes: Sequence[Pools], origins: Mapping[str, str], names: Sequence[str]
    ) -> list[Pools]:
        """All three splits of each class, such that no origin is in two. One may span several classes."""
        _check_given_splits(classes, origins)
        photos = [(index, photo) for index, pools in enumerate(classes) for photo in pools["train"]]
        photos.sort(key=lambda each: self._rank(each[1]))
        marks = [{photo.digest, origins.get(photo.path, photo.digest)} for _, photo in photos]
        units = [[photos[at] for at in own] for own in tied_sets(marks)]
        # The order of their first photographs would bring the large units first.
        units.sort(key=lambda unit: hashlib.sha256(self._rank(unit[0][1])[0]).digest())
        parts: dict[Split, list[_Unit]] = {}
        missing: list[Split] = [split for split in _HELD_OUT if split not in classes[0]]
        for done, split in enumerate(missing):
            sizes = Counter(index for unit in units for index, _ in unit)
            wanted = {index: self._wanted(split, size) for index, size in sizes.items()}
            parts[split], units = _hold_out_units(units, wanted, spare=len(missing) - done)
        return _with_parts(classes, {**parts, "train": units}, names)

    def _wanted(self, split: Split, size: int) -> int:
        if split == "test":
            return round(self.test_fraction * size)
        return self.val_size or round(self.val_fraction * size)

    def _rank(self, photo: Photo) -> tuple[bytes, str]:
        return hashlib.sha256(f"{self.seed} {photo.digest}".encode()).digest(), photo.path


def _hold_out(ranked: list[Photo], count: int) -> tuple[list[Photo], list[Photo]]:
    """The first `count` photographs, at least one, with all their copies; and the rest."""
    taken = max(count, 1)
    while taken < len(ranked) and ranked[taken].digest == ranked[taken - 1].digest:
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


def _with_parts(
    classes: Sequence[Pools], parts: dict[Split, list[_Unit]], names: Sequence[str]
) -> list[Pools]:
    divided: list[Pools] = [{**pools, **{split: [] for split in parts}} for pools in classes]
    for split, units in parts.items():
        for unit in units:
            for index, photo in unit:
                divided[index][split].append(photo)
    for name, pools in zip(names, divided, strict=True):
        if empty := [split for split in parts if not pools[split]]:
            raise UserError(
                f"`data.columns.group`: the class {name!r} has too few groups to give one to {empty[0]}. "
                "Add images from other groups, or remove the class."
            )
    return divided


def _check_given_splits(classes: Sequence[Pools], origins: Mapping[str, str]) -> None:
    firsts: dict[str, tuple[Split, str]] = {}
    placed = ((split, photo.path) for pools in classes for split, own in pools.items() for photo in own)
    for split, path in placed:
        if path in origins and (first := firsts.setdefault(origins[path], (split, path)))[0] != split:
            raise UserError(
                f"`data.columns.group`: {printable(first[1])} is in {first[0]} and {printable(path)} in {split}, "
                f"and both belong to {origins[path]!r}. Move one. To have the splits drawn anew, name a column of "
                "splits in `data.columns.unused`, or leave their lists out of `data.tables`."
            )
