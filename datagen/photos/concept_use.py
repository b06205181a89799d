"""What follows from each photograph's concepts: its class's list, and whether it is held out."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.files.digests import Photo
from datagen.manifest.image_concepts import ImageConcepts
from datagen.manifest.table import Pools
from datagen.protocol.source import NOT_KNOWN


def usual_concepts(labels: ImageConcepts, photos: Sequence[Photo], threshold: float) -> list[str]:
    """Those that over `threshold` percent of the photographs have, among the ones for which it is known."""
    values = np.array([labels.of(photo.path) for photo in photos])
    shares = (values == 1).sum(0) / np.maximum((values != NOT_KNOWN).sum(0), 1)
    return list(compress(labels.concepts, 100 * shares > threshold))


class HeldOut:
    """`data.held_out`: combinations of concepts that no training or validation image may have."""

    def __init__(self, given: Sequence[Mapping[str, str]], labels: ImageConcepts | None) -> None:
        if given and not labels:
            raise UserError("`data.held_out` needs each image's concepts. Give `data.image_concepts`.")
        self._labels, known = labels, labels.concepts if labels else []
        self.combinations = [[_concept(*pair, known) for pair in entry.items()] for entry in given]
        self._columns = [list(map(known.index, combination)) for combination in self.combinations]

    def removed_from(self, pools: Pools, what: str) -> Pools:
        """`what` names the class."""
        kept = {
            split: [photo for photo in photos if split == "test" or not self._has_one(photo)]
            for split, photos in pools.items()
        }
        if empty := [split for split, photos in kept.items() if not photos]:
            raise UserError(
                f"{what} has no {empty[0]} image left by `data.held_out`. Hold out fewer combinations."
            )
        return kept

    def notes(self, chosen: Sequence[Pools]) -> list[str]:
        if not self.combinations:
            return []
        count = sum(self._has_one(photo) for pools in chosen for photo in pools["test"])
        names = "; ".join(" with ".join(combination) for combination in self.combinations)
        return [f"Left out of training and validation, and in {count:,} test images: {names}."]

    def _has_one(self, photo: Photo) -> bool:
        labels = self._labels
        return labels is not None and any(
            (labels.of(photo.path)[columns] == 1).all() for columns in self._columns
        )


def _concept(attribute: str, value: str, known: Sequence[str]) -> str:
    """`colour: red`, or for a concept of yes and no, `round` from `round: yes`."""
    by_spelling = {name.lower(): name for name in known}
    name = (
        attribute if value.lower() == "yes" and attribute.lower() in by_spelling else f"{attribute}: {value}"
    )
    if name.lower() not in by_spelling:
        raise UserError(f"`data.held_out`: there is no concept {name!r}. {suggest(name, known)}")
    return by_spelling[name.lower()]
