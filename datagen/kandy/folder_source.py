"""Existing KANDY data: a folder or zip in the public format, with true concepts derived from its scenes."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

from datagen.errors import UserError
from datagen.files.archives import extract
from datagen.files.digests import hash_photos, unreadable
from datagen.files.images import decode
from datagen.files.text import Row, parse_flag, read_table
from datagen.kandy.config import Config, read_config
from datagen.kandy.folder import COLUMNS, parse_symbol
from datagen.kandy.scene import Attributes, Scene, concept_names, leaves, to_plain, true_concepts
from datagen.keys import content_key
from datagen.source import SPLITS, Description, Group, Sample, Split
from datagen.storage.folder import Folder
from datagen.storage.lock import hold

VERSION = 1
_ANNOTATIONS = "annotations.csv"
_DEEPEST = 3
"""Released archives keep the splits under `samples/sets/`, perhaps inside one more folder."""


@dataclass(frozen=True)
class _Entry:
    split: Split
    file: str
    """Relative to the folder of the splits."""
    label: int
    supervised: bool
    scene: Scene


@dataclass
class KandyFolder:
    """`sizes` caps each task's splits, keeping their balance. `lines` adds KANDY-2's six concepts."""

    path: str
    scratch: Path
    """Where a zip is unpacked, and hashes are remembered."""
    lines: bool = False
    config: str | None = None
    tasks: int | None = None
    sizes: Mapping[Split, int | None] | None = None

    def describe(self) -> Description:
        content, sizes, memos = [], [], self.scratch / "digests"
        for task, entries in self._entries.items():
            files = hash_photos(self._root, [entry.file for entry in entries], memos, str(task))
            pairs = zip(entries, files, strict=True)
            rows = [(e.split, file.digest, e.label, e.supervised, e.scene) for e, file in pairs]
            content.append((task, content_key(rows)))
            sizes += [file.size for file in files]
        names = concept_names(self._attributes, lines=self.lines)
        notes = [f"The scenes are read from {Path(self.path).name}."]
        objects = {leaf for entries in self._entries.values() for e in entries for leaf in leaves(e.scene)}
        if unknown := ", ".join(sorted({value for leaf in objects for value in leaf} - set(names))):
            notes.append(f"These are not among the true concepts: {unknown}. Give `data.config` to add them.")
        key, image_bytes = content_key("kandy-folder", VERSION, content, names), sum(sizes) // len(sizes)
        groups = [f"task {task}" for task in self._entries]
        return Description("binary", key, groups, len(sizes), names, image_bytes=image_bytes, notes=notes)

    def read_group(self, index: int) -> Group:
        return Group(self._sample(entry) for entry in list(self._entries.values())[index])

    def _sample(self, entry: _Entry) -> Sample:
        path = self._root / entry.file
        try:
            decode(image := path.read_bytes(), path)
        except OSError as error:
            raise unreadable(path, error) from None
        symbol = json.dumps(to_plain(entry.scene))
        concepts = true_concepts(entry.scene, self._attributes, lines=self.lines)
        return Sample(entry.split, image, entry.label, entry.supervised, symbol, concepts)

    @cached_property
    def _attributes(self) -> Attributes:
        return (read_config(self.config)[0] if self.config else Config()).attributes

    @cached_property
    def _root(self) -> Path:
        top = unpacked(Path(self.path), self.scratch)
        for depth in range(_DEEPEST + 1):
            found = [file.parents[1] for file in sorted(top.glob("*/" * depth + f"train/{_ANNOTATIONS}"))]
            if len(found) > 1:
                mend = f"Give --data one of them, such as {found[0]}."
                raise UserError(f"{top} holds several data sets. {mend}")
            if found:
                return found[0]
        mend = "Give --data the folder with train, val and test, or one of TASK/true and TASK/false folders."
        raise UserError(f"{self.path} has no train/{_ANNOTATIONS}. {mend}")

    @cached_property
    def _entries(self) -> dict[int, list[_Entry]]:
        """By task, in the order of their numbers."""
        tasks: dict[int, dict[Split, list[_Entry]]] = {}
        for split in SPLITS:
            for task, entry in self._read(split):
                tasks.setdefault(task, {name: [] for name in SPLITS})[split].append(entry)
        if not tasks:
            raise UserError(f"{self._root / 'train' / _ANNOTATIONS} lists no image. Add a row for each.")
        kept: dict[int, list[_Entry]] = {}
        for task in sorted(tasks)[: self.tasks]:
            for split, entries in tasks[task].items():
                if not entries:
                    table = self._root / split / _ANNOTATIONS
                    raise UserError(f"{table} has no row for task {task}. Add some.")
                kept.setdefault(task, []).extend(_capped(entries, (self.sizes or {}).get(split)))
        return kept

    def _read(self, split: Split) -> Iterator[tuple[int, _Entry]]:
        table = self._root / split / _ANNOTATIONS
        lines: dict[str, int] = {}
        for row in read_table(table, [column for column in COLUMNS if column != "supervised"]):
            where = f"{table}, line {row.line}"
            task, entry = _entry(row, split, where)
            if (first := lines.setdefault(entry.file, row.line)) != row.line:
                raise UserError(f"{where}: line {first} has the same `filename`. Keep one of them.")
            yield task, entry


def unpacked(archive: Path, scratch: Path) -> Path:
    """A folder itself, or the content of an archive."""
    if not archive.exists():
        raise UserError(f"{archive} does not exist. Give --data a KANDY folder or zip.")
    if archive.is_dir():
        return archive
    try:
        with archive.open("rb") as file:
            home = scratch / f"kandy-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    except OSError as error:
        raise unreadable(archive, error) from None
    with hold(Folder(home), wait=True):
        if not (home / "content").is_dir():
            extract(archive, home / "content")
    return home / "content"


def _entry(row: Row, split: Split, where: str) -> tuple[int, _Entry]:
    cells = row.cells
    name = PureWindowsPath(cells["filename"].strip())  # It takes both kinds of slash.
    if name.anchor or ".." in name.parts or not name.parts:
        raise UserError(f"{where}: `filename` must be a path within {split}/, such as 0/0000.png.")
    if not (task := re.fullmatch(r"(\d{1,9})([.,]0*)?", cells["task_id"].strip())):
        raise UserError(f"{where}: `task_id` is {cells['task_id']!r}. Give a whole number from 0.")
    label = parse_flag(cells["label"], f"{where}, `label`")
    supervised = parse_flag(cells.get("supervised", "1"), f"{where}, `supervised`")
    scene = parse_symbol(cells["symbol"], where)
    return int(task[1]), _Entry(split, f"{split}/{name.as_posix()}", int(label), supervised, scene)


def _capped(entries: list[_Entry], size: int | None) -> list[_Entry]:
    """The first of each label in turn, until there are `size`, in their own order."""
    counts, turns = [0, 0], []
    for position, entry in enumerate(entries):
        counts[entry.label] += 1
        turns.append((counts[entry.label], position))
    return [entries[position] for position in sorted(position for _, position in sorted(turns)[:size])]
