"""Binary tasks as folders of images: `TASK/SPLIT/true` and `false`, as Kandinsky patterns are published."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.digests import Photo, hash_photos, read_image
from datagen.files.greys import GreyScale
from datagen.files.images import with_8_bits
from datagen.files.inspection import Inspection
from datagen.files.listing import images_in, images_under, printable, subfolders
from datagen.files.names import counted
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import SPLITS, Description, Group, Sample, Split
from datagen.storage.folder import Folder

VERSION = 1
_LABELS = {"false": 0, "true": 1}
_SPLITS: dict[str, Split] = {
    "train": "train",
    "test": "test",
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}
_HELD_OUT = 0.2
"""The share of the training images that each missing split takes."""
_DEEPEST = 4

Patterns = dict[Path, dict[tuple[Split, int], Path]]
"""By task, the folder of each split and label."""


def find_patterns(root: Path) -> Patterns:
    """Empty unless some folder is called `true` or `false`. The task's or the split's level may be absent."""
    patterns: Patterns = {}
    level = [root] if root.is_dir() else []
    for _ in range(_DEEPEST):
        level = [
            inner for folder in level if folder.name.lower() not in _LABELS for inner in subfolders(folder)
        ]
        for folder in (folder for folder in level if folder.name.lower() in _LABELS):
            split = _SPLITS.get(folder.parent.name.lower()) if folder.parent != root else None
            by_split = patterns.setdefault(folder.parents[bool(split)], {})
            if (
                first := by_split.setdefault((split or "train", _LABELS[folder.name.lower()]), folder)
            ) != folder:
                raise UserError(f"{first} and {folder} hold the same split and label. Merge them.")
    return patterns


@dataclass
class PatternFolder:
    """`sizes` caps each task's splits, half for each label. A missing split is taken from `train`, by `seed`."""

    root: Path
    patterns: Patterns
    scratch: Path
    seed: int
    tasks: int | None
    sizes: Mapping[Split, int | None]
    greys: GreyScale | None = None
    """The scale of greys of more than 8 bits. `describe` finds it, unless a saved model has given its own."""

    def describe(self) -> Description:
        files = [photo for pattern in self._chosen.values() for _, _, photo in pattern]
        self._images.check(files, lambda photo: self.root / photo.path)
        train = (photo for split, _, photo in chain(*self._chosen.values()) if split == "train")
        self.greys = self.greys or self._images.grey_range(train)
        content = [
            [(split, label, printable(p.path), p.digest) for split, label, p in pattern]
            for pattern in self._chosen.values()
        ]
        names = [printable(task.resolve().name) for task in self._chosen]
        size = sum(photo.size for photo in files) // len(files)
        seen = [
            Seen(group, split, label, self._original(photo), printable(photo.path))
            for group, pattern in enumerate(self._chosen.values())
            for split, label, photo in pattern
        ]
        return Description(
            "binary",
            content_key("patterns", VERSION, content, *filter(None, [self.greys])),
            names,
            len(files),
            image_bytes=size,
            notes=self._notes(),
            skipped=self._skipped(),
            census=take_census("binary", names, seen),
            is_square=self._images.of(files).all_are_square(),
            greys=self.greys,
        )

    def _notes(self) -> list[str]:
        notes = [f"The scenes are read from {printable(self.root.name)}."]
        if any(len(self.patterns[task]) < 2 * len(SPLITS) for task in self._chosen):
            notes.append(f"Each missing split takes {_HELD_OUT:.0%} of the training images.")
        return notes

    def _skipped(self) -> list[str]:
        used = {folder for pattern in self.patterns.values() for folder in pattern.values()}
        stray = sorted(
            path.relative_to(self.root) for path in images_under(self.root) if path.parent not in used
        )
        return counted("Images in no `true` or `false` folder", [printable(str(path)) for path in stray])

    def read_group(self, index: int) -> Group:
        return Group(self._sample(*entry) for entry in list(self._chosen.values())[index])

    def _sample(self, split: Split, label: int, photo: Photo) -> Sample:
        image = with_8_bits(self._read(photo), self.root / photo.path, self.greys)
        return Sample(split, image, label, scene=printable(photo.path))

    def _read(self, photo: Photo) -> bytes:
        return read_image(self.root / photo.path)

    def _original(self, photo: Photo) -> str:
        return self._images.originals.get(photo.digest, photo.digest)

    @cached_property
    def _given(self) -> dict[tuple[Path, str], dict[Split, list[Photo]]]:
        """By task and label, the splits that the folder has."""
        tasks = list(self.patterns)[: self.tasks]
        return {(task, word): self._given_splits(task, word) for task in tasks for word in _LABELS}

    @cached_property
    def _images(self) -> Inspection:
        parts = [photos for pools in self._given.values() for photos in pools.values()]
        return Inspection(parts, self._read, Folder(self.scratch / "digests"))

    @cached_property
    def _chosen(self) -> dict[Path, list[tuple[Split, int, Photo]]]:
        return {
            task: [
                (split, label, photo)
                for word, label in _LABELS.items()
                for split, photos in self._splits(task, word).items()
                for photo in photos
            ]
            for task in list(self.patterns)[: self.tasks]
        }

    def _given_splits(self, task: Path, word: str) -> dict[Split, list[Photo]]:
        folders, label = self.patterns[task], _LABELS[word]
        pools: dict[Split, list[Photo]] = {}
        present = {"train", *(split for split, _ in folders)}
        for split in (split for split in SPLITS if split in present):
            if not (folder := folders.get((split, label))) or not (images := images_in(folder)):
                raise UserError(f"{task} has no `{word}` images for {split}. Give each split both labels.")
            paths = [image.relative_to(self.root).as_posix() for image in images]
            pools[split] = hash_photos(self.root, paths, self.scratch / "digests", printable(paths[0]))
        return pools

    def _splits(self, task: Path, word: str) -> dict[Split, list[Photo]]:
        pools, label = dict(self._given[task, word]), _LABELS[word]
        self._fill_missing_splits(pools, task, word)
        caps = {split: size and max(1, (size + label) // 2) for split, size in self.sizes.items()}
        return {split: photos[: caps.get(split)] for split, photos in pools.items()}

    def _fill_missing_splits(self, pools: dict[Split, list[Photo]], task: Path, word: str) -> None:
        if not (missing := [split for split in SPLITS if split not in pools]):
            return
        ranked = sorted(pools["train"], key=lambda photo: content_key(self.seed, self._original(photo)))
        rest = [list(copies) for _, copies in groupby(ranked, self._original)]
        if len(rest) <= len(missing):
            raise UserError(
                f"{task} has {len(rest)} `{word}` images, too few to split. Give it {len(missing) + 1} that differ."
            )
        share = max(1, round(_HELD_OUT * len(pools["train"])))
        for position, split in enumerate(missing):
            pools[split], later_splits = [], len(missing) - position
            while len(pools[split]) < share and len(rest) > later_splits:
                pools[split] += rest.pop(0)
        pools["train"] = list(chain(*rest))
