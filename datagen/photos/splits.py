"""Dividing one class into train, validation and test, from the seed and the photographs' content alone."""

import hashlib
from dataclasses import dataclass

from datagen.errors import UserError
from datagen.files.digests import Photo
from datagen.photos.layout import Pools


@dataclass(frozen=True)
class Division:
    """Sizes are caps for each class. A smaller cap keeps the start of a larger one."""

    train_size: int | None = None
    val_size: int | None = None
    test_size: int | None = None
    val_fraction: float = 0.1
    test_fraction: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("train_size", "val_size", "test_size"):
            if (size := getattr(self, name)) is not None and size < 1:
                raise UserError(f"{name} is {size}. Make it 1 or more, or leave it out.")
        for name in ("val_fraction", "test_fraction"):
            if not 0 <= (fraction := getattr(self, name)) < 1:
                raise UserError(f"{name} is {fraction}. Make it at least 0 and less than 1.")

    def divide(self, pools: Pools, what: str) -> Pools:
        """All three splits, with those that `pools` lacks held out of train. `what` names the class."""
        for split, photos in pools.items():
            if not photos:
                raise UserError(f"{what} has no {split} images. Add some, or remove the class.")
        splits = {split: sorted(photos, key=self._rank) for split, photos in pools.items()}
        train = splits["train"]
        if "test" not in splits:
            splits["test"], train = _hold_out(train, round(self.test_fraction * len(train)))
        if "val" not in splits:
            splits["val"], train = _hold_out(train, self.val_size or round(self.val_fraction * len(train)))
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

    def _rank(self, photo: Photo) -> tuple[bytes, str]:
        return hashlib.sha256(f"{self.seed} {photo.digest}".encode()).digest(), photo.path


def _hold_out(ranked: list[Photo], count: int) -> tuple[list[Photo], list[Photo]]:
    """The first `count` photographs, at least one, with all their copies; and the rest."""
    taken = max(count, 1)
    while taken < len(ranked) and ranked[taken].digest == ranked[taken - 1].digest:
        taken += 1
    return ranked[:taken], ranked[taken:]
