"""The split and the class that each image's folders suggest, to be set against what tables say."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from datagen.files.listing import split_of
from datagen.protocol.source import Split


class Place(NamedTuple):
    split: Split | None
    name: str | None


Places = dict[str, Place]


def places_of(images: Sequence[str]) -> Places:
    """A folder that holds all of a split gives no class."""
    places = {}
    for top, folders in _by_split_folder({image: image.split("/")[:-1] for image in images}).items():
        depth, split = _shared_depth(list(folders.values())), split_of(top or "")
        for image, own in folders.items():
            places[image] = Place(split, next(iter(own[depth:]), None) if top is None or split else None)
    return places


def _by_split_folder(folders: dict[str, list[str]]) -> dict[str | None, dict[str, list[str]]]:
    """All under None, unless most of the top folders are splits."""
    shared = _shared_depth(list(folders.values()))
    tops = {own[shared] for own in folders.values() if own[shared:]}
    are_splits = "train" in map(split_of, tops) and 2 * sum(bool(split_of(top)) for top in tops) > len(tops)
    groups: dict[str | None, dict[str, list[str]]] = {}
    for image, own in folders.items():
        groups.setdefault(own[shared] if are_splits and own[shared:] else None, {})[image] = own
    return groups


def _shared_depth(paths: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))
