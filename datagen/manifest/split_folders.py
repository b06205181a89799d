"""Which folders stand for splits. A name alone does not tell: `train` and `test tube` may be classes."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from datagen.files.listing import split_of
from datagen.protocol.source import Split

Folder = tuple[str, ...]
_ONLY_A_SPLIT = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?)[\W_]*(images|imgs|set|data)?\d*")


class SplitFolders(NamedTuple):
    children: Mapping[Folder, Collection[str]]
    """For each folder, those in it that lead to images."""
    in_levels: set[Folder]
    """The folders that stand among others for splits. Some may have a name that says no split, such as `extra`."""
    apart: set[Folder]
    """The folders such as `test` that stand among others which are no splits."""

    def positions(self, folder: Folder) -> list[int]:
        """Of those on the way to `folder`."""
        above = ((at, folder[: at + 1]) for at in range(len(folder)))
        return [at for at, depths in above if depths in self.in_levels or depths in self.apart]


def find_split_folders(folders: Iterable[Folder], given: Collection[str]) -> SplitFolders:
    """`folders` hold images. `given` are the names, in lower case, that `data.splits` has."""
    children: dict[Folder, set[str]] = {}
    for folder in folders:
        for depth, name in enumerate(folder):
            children.setdefault(folder[:depth], set()).add(name)
    found = SplitFolders(children, set(), set())
    for _, parents in groupby(sorted(children, key=len), len):
        _add_those_in(list(parents), found, given)
    # Such a name above the splits is a class's.
    found.apart.difference_update({each[:depth] for each in found.in_levels for depth in range(len(each))})
    return found


def _add_those_in(parents: list[Folder], found: SplitFolders, given: Collection[str]) -> None:
    """The `parents` lie at one depth. Each may hold only `train` or only `test`, as a patient's folder does."""
    within_a_split = set(filter(found.positions, parents))
    cousins = set().union(*(found.children[parent] for parent in parents if parent not in within_a_split))
    all_are_splits = all(map(split_of, cousins)) and len(set(map(split_of, cousins))) > 1
    for parent in parents:
        names, is_within = found.children[parent], parent in within_a_split
        if (all_are_splits and not is_within) or _are_splits(parent, found.children, given, is_within):
            found.in_levels.update((*parent, name) for name in names)
        elif not is_within:
            held_out = (name for name in names if _only_split(name) in ("val", "test"))
            found.apart.update((*parent, name) for name in {*held_out, *_given_among(names, given)})


def _are_splits(
    parent: Folder,
    children: Mapping[Folder, Collection[str]],
    given: Collection[str],
    is_within_a_split: bool,
) -> bool:
    """Whether the folders in `parent` are."""
    names = children[parent]
    named = {name: split for name in names if (split := split_of(name))}
    chosen = _given_among(names, given)
    if 2 * len({*named, *chosen}) > len(names):
        hold_folders = any((*parent, name) in children for name in named)
        return bool(chosen) or hold_folders or len(set(named.values())) > 1
    plain = {_only_split(name) for name in named} - {None}
    return not is_within_a_split and "train" in plain and len(plain) > 1


def _given_among(names: Collection[str], given: Collection[str]) -> list[str]:
    return [name for name in names if name.lower() in given]


def _only_split(name: str) -> Split | None:
    """For a name that says nothing else."""
    return split_of(name) if _ONLY_A_SPLIT.fullmatch(name.lower()) else None
