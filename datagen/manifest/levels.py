"""Each level of folders as a column. Folders of splits, and those that only wrap others, are set aside."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from datagen.files.names import name_key
from datagen.manifest.columns import ImageColumn
from datagen.manifest.split_folders import Folder, SplitFolders

_PHOTOGRAPHS = re.compile(r"(jpeg)?(images?|imgs?|photos?|photographs?|pictures?|data)")
_MASKS = re.compile(r"(.*[_ -])?(masks?|trimaps?|segmentation\w*|annotations?|labels|gt|ground.?truths?)")
_PART = re.compile(r"(.*[\W_])?(part|batch|shard|chunk|fold|split|set|images|imgs)[\W_]*\d+")

_Branch = dict[Folder, list[int]]
"""The folders of one split, each with the positions of its names that may mean something."""


def holds_photographs(folder: str) -> bool:
    """By its name, which is that of no class."""
    return _PHOTOGRAPHS.fullmatch(folder.lower()) is not None


def holds_masks(folder: str) -> bool:
    return _MASKS.fullmatch(folder.lower()) is not None


def is_a_part(folder: str) -> bool:
    """Such as `images_part_1`."""
    return _PART.fullmatch(folder.lower()) is not None


def by_folder(images: Iterable[str]) -> dict[Folder, list[str]]:
    found: dict[str, list[str]] = {}
    for image in images:
        found.setdefault(image.rpartition("/")[0], []).append(image)
    return {tuple(folder.split("/")) if folder else (): inner for folder, inner in found.items()}


@dataclass(frozen=True)
class Levels:
    images: Mapping[Folder, list[str]]
    splits: SplitFolders
    places: Mapping[Folder, Mapping[int, int]]
    """For each folder, the level of the name at each position that has one."""
    spellings: Mapping[tuple[int, str], str]
    """By level and name, how the training images' folders spell it."""

    @cached_property
    def columns(self) -> list[ImageColumn]:
        """From the outermost."""
        cells: dict[int, dict[str, str]] = {}
        for folder, levels in self.places.items():
            for position, level in levels.items():
                name = self.spellings.get((level, folder[position]), folder[position])
                cells.setdefault(level, {}).update(dict.fromkeys(self.images[folder], name))
        return [ImageColumn("level", (), cells.get(level, {})) for level in range(max(cells, default=-1) + 1)]

    def layout(self, fields: Mapping[ImageColumn, str]) -> list[str]:
        """The patterns of `data.layout` that give those levels those fields."""
        by_level = {level: fields[column] for level, column in enumerate(self.columns) if column in fields}
        patterns = {self._pattern(folder, by_level) for folder in self.places}
        if by_level:
            patterns.discard(("*",))
        return [
            "/".join(each)
            for each in sorted(patterns, key=lambda pattern: (-len(pattern), "{split}" in pattern, pattern))
        ]

    def _pattern(self, folder: Folder, fields: Mapping[int, str]) -> tuple[str, ...]:
        steps = []
        for position, name in enumerate(folder):
            level = self.places[folder].get(position)
            if level is not None and level in fields:
                steps.append(f"{{{fields[level]}}}")
            elif folder[: position + 1] in self.splits.in_levels and "{split}" not in steps:
                steps.append("{split}")
            else:
                varies = level is not None and len(self.columns[level].counts) > 1
                steps.append(name if re.fullmatch(r"[\w .-]+", name) and not varies else "*")
        while steps and "{" not in steps[-1]:
            steps.pop()
        return (*steps, "*")


def levels_of(images: Mapping[Folder, list[str]], splits: SplitFolders) -> Levels:
    """The splits' folders need not be alike. Each split's levels are matched to those of the richest."""
    branches: dict[tuple[str, ...], _Branch] = {}
    wrappers = _wrappers(images, splits)
    for folder in images:
        of_splits = splits.positions(folder)
        positions = [
            at for at in range(len(folder)) if at not in of_splits and folder[: at + 1] not in wrappers
        ]
        branches.setdefault(tuple(folder[at] for at in of_splits), {})[folder] = positions
    places: dict[Folder, dict[int, int]] = {}
    spellings: dict[tuple[int, str], str] = {}
    known: list[dict[str, str]] = []
    for branch in sorted(branches.values(), key=lambda subtree: _richness(subtree, images), reverse=True):
        names = _names_by_depth(branch)
        levels = _matched(names, known)
        for depth, level in levels.items():
            spellings |= {
                (level, name): known[level][key] for name, key in _keys(names[depth], known[level]).items()
            }
            known[level] |= {
                name_key(name): name for name in names[depth] if name_key(name) not in known[level]
            }
        for folder, positions in branch.items():
            places[folder] = {at: levels[depth] for depth, at in enumerate(positions) if depth in levels}
    return Levels(images, splits, places, spellings)


def _wrappers(folders: Iterable[Folder], splits: SplitFolders) -> set[Folder]:
    """Those that are alone in their parent, and are called `images` or as that is.

    Where all images lie equally deep, a `photo` among its cousins `ink` and `oil` is one of them.
    """
    alone = [(*parent, *names) for parent, names in splits.children.items() if len(names) == 1]
    found = {each for each in alone if holds_photographs(each[-1]) or each[-1] in each[-2:-1]}
    if len({len(folder) for folder in folders if folder}) > 1:
        return found
    others = ((*parent, name) for parent, names in splits.children.items() for name in names)
    with_others = {len(other) for other in others if other not in found}
    return {each for each in found if len(each) not in with_others}


def _richness(branch: _Branch, images: Mapping[Folder, list[str]]) -> tuple[int, int]:
    varying = sum(len(names) > 1 for names in _names_by_depth(branch))
    return varying, sum(len(images[folder]) for folder in branch)


def _names_by_depth(branch: _Branch) -> list[set[str]]:
    names: list[set[str]] = [set() for _ in range(max(map(len, branch.values())))]
    for folder, positions in branch.items():
        for depth, at in enumerate(positions):
            names[depth].add(folder[at])
    return names


def _keys(names: set[str], known: Mapping[str, str]) -> dict[str, str]:
    """Those that are another spelling of a known name."""
    spelled = set(known.values())
    return {name: key for name in names - spelled if (key := name_key(name)) in known}


def _matched(names: Sequence[set[str]], known: list[dict[str, str]]) -> dict[int, int]:
    """The level of each depth. `known` has each level's names by their keys, and gains any new levels."""
    if len(names) == len(known) or not known:
        known += [{} for _ in names[len(known) :]]
        return {depth: depth for depth in range(len(names))}
    levels = _by_shared_names(names, known)
    rest = [depth for depth, level_names in enumerate(names) if depth not in levels and len(level_names) > 1]
    free = [
        level
        for level, level_names in enumerate(known)
        if level not in levels.values() and len(level_names) > 1
    ]
    if len(rest) != len(free):
        free = list(range(len(known), len(known) + len(rest)))
        known += [{} for _ in rest]
    return levels | dict(zip(rest, free, strict=True))


def _by_shared_names(names: Sequence[set[str]], known: Sequence[Mapping[str, str]]) -> dict[int, int]:
    keys = [set(map(name_key, level_names)) for level_names in names]
    pairs = product(enumerate(keys), enumerate(known))
    shared = Counter(
        {(depth, level): len(level_names & other.keys()) for (depth, level_names), (level, other) in pairs}
    )
    levels: dict[int, int] = {}
    for (depth, level), count in shared.most_common():
        if count and depth not in levels and level not in levels.values():
            levels[depth] = level
    return levels
