"""Existing KANDY data: a folder or zip in the public format, with true concepts derived from its scenes."""

import hashlib
import json
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.archives import extract
from datagen.files.digests import hash_photos, read_image, unreadable
from datagen.files.images import decode
from datagen.files.listing import images_under, printable
from datagen.files.names import counted
from datagen.files.survey import Survey, survey
from datagen.kandy.config import Config, read_config
from datagen.kandy.folder import COLUMNS, parse_symbol
from datagen.kandy.scene import Scene, leaves, to_plain
from datagen.kandy.truth import Truth
from datagen.protocol.census import Seen, take_census
from datagen.protocol.source import SPLITS, Description, Group, Sample, Split
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from datagen.storage.result import DamagedResultError, keep_intact
from datagen.tables.reading import unread_note
from datagen.tables.rows import Row, read_rows
from datagen.tables.words import is_flag, parse_flag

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
    more: dict[str, str]
    """The cells of the other columns, by header."""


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
    _skipped: list[str] = field(default_factory=list)

    def describe(self) -> Description:
        content, sizes, seen, surveys, memos = [], [], [], [], self.scratch / "digests"
        for group, (task, entries) in enumerate(self._entries.items()):
            files = hash_photos(self._root, [entry.file for entry in entries], memos, str(task))
            pairs = list(zip(entries, files, strict=True))
            rows = [(e.split, file.digest, e.label, e.supervised, e.scene) for e, file in pairs]
            flags = self._flags(entries)
            content.append((task, content_key(rows, flags) if flags else content_key(rows)))
            surveys.append(survey(files, lambda file: read_image(self._root / file.path), Folder(memos)))
            sizes += [file.size for file in files]
            seen += [Seen(group, e.split, e.label, file.digest, e.file) for e, file in pairs]
        names, config = self._columns or self._truth.names, self._truth.config
        programs = (
            [config.concept_predicates, config.background_knowledge] if config.concept_predicates else []
        )
        key = content_key("kandy-folder", VERSION, content, names, *programs)
        groups = [f"task {task}" for task in self._entries]
        return Description(
            "binary",
            key,
            groups,
            len(sizes),
            names,
            image_bytes=sum(sizes) // len(sizes),
            notes=[f"The scenes are read from {Path(self.path).name}.", *self._unknown_values()],
            skipped=[*self._skipped, *self._unread_columns()],
            census=take_census("binary", groups, seen),
            is_benchmark=True,
            is_square=Survey.joined(surveys).all_are_square(),
        )

    def _unknown_values(self) -> list[str]:
        """A note on the shapes, colours and sizes that the config lacks, unless columns give the concepts."""
        objects = {leaf for entries in self._entries.values() for e in entries for leaf in leaves(e.scene)}
        known = {value for values in self._truth.config.attributes.values() for value in values}
        unknown = ", ".join(sorted({value for leaf in objects for value in leaf} - known))
        if self._columns or not unknown:
            return []
        return [f"These are not among the true concepts: {unknown}. Give `data.config` to add them."]

    def _unread_columns(self) -> list[str]:
        entries = [entry for entries in self._entries.values() for entry in entries]
        filled = dict.fromkeys(name for entry in entries for name, value in entry.more.items() if value)
        return unread_note(Path(_ANNOTATIONS), [name for name in filled if name not in self._columns])

    def read_group(self, index: int) -> Group:
        entries = list(self._entries.values())[index]
        concepts = self._flags(entries) or self._truth.of([entry.scene for entry in entries])
        return Group(map(self._sample, entries, concepts))

    def _sample(self, entry: _Entry, concepts: tuple[int, ...]) -> Sample:
        path = self._root / entry.file
        try:
            decode(image := path.read_bytes(), path)
        except OSError as error:
            raise unreadable(path, error) from None
        return Sample(
            entry.split, image, entry.label, entry.supervised, json.dumps(to_plain(entry.scene)), concepts
        )

    @cached_property
    def _truth(self) -> Truth:
        return Truth(read_config(self.config)[0] if self.config else Config(), self.lines)

    @cached_property
    def _columns(self) -> list[str]:
        """The other columns that hold only yes and no, in every split: these are the true concepts."""
        every = [entry.more for entries in self._entries.values() for entry in entries]
        return [name for name in every[0] if name and all(is_flag(cells.get(name, "")) for cells in every)]

    def _flags(self, entries: list[_Entry]) -> list[tuple[int, ...]]:
        return [
            tuple(int(parse_flag(e.more[name])) for name in self._columns) for e in entries if self._columns
        ]

    @cached_property
    def _root(self) -> Path:
        top = unpacked(Path(self.path), self.scratch)
        for depth in range(_DEEPEST + 1):
            found = [file.parents[1] for file in sorted(top.glob("*/" * depth + f"train/{_ANNOTATIONS}"))]
            choices = [Path(self.path, each.relative_to(top)) for each in found]
            if len(found) > 1:
                options = " or ".join(f"--data {shlex.quote(str(choice))}" for choice in choices)
                raise UserError(f"{self.path} holds several data sets. Choose one: {options}")
            if found:
                return found[0]
        fix = "Give --data the folder with train, val and test, or one of TASK/true and TASK/false folders."
        raise UserError(f"{self.path} has no train/{_ANNOTATIONS}. {fix}")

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
        for row in read_rows(table, [column for column in COLUMNS if column != "supervised"]):
            where = f"{table}, line {row.line}"
            task, entry = _entry(row, split, where)
            if (first := lines.setdefault(entry.file, row.line)) != row.line:
                raise UserError(f"{where}: line {first} has the same `filename`. Keep one of them.")
            yield task, entry
        present = (file.relative_to(self._root).as_posix() for file in images_under(table.parent))
        idle = sorted(printable(file) for file in present if file not in lines)
        self._skipped += counted(f"Images that {split}/{_ANNOTATIONS} does not list", idle)


def unpacked(path: Path, scratch: Path) -> Path:
    """A folder itself, or the content of an archive. The path may go on inside it, as in `data.zip/sets`."""
    if path.is_dir():
        return path
    if not (archive := next((each for each in (path, *path.parents) if each.is_file()), None)):
        raise UserError(f"{path} does not exist. Give --data a KANDY folder or zip.")
    try:
        with archive.open("rb") as file:
            home = scratch / f"kandy-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    except OSError as error:
        raise unreadable(archive, error) from None
    with hold(Folder(home), wait=True):
        content = home / "content"
        try:
            if content.is_dir():
                keep_intact(content)
        except DamagedResultError:
            shutil.rmtree(content)
        if not content.is_dir():
            extract(archive, content)
            keep_intact(content)
    if not (inner := content / path.relative_to(archive)).is_dir():
        raise UserError(
            f"{archive} has no folder {path.relative_to(archive)}. Give --data the archive alone."
        )
    return inner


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
    more = {header: cells[header.lower()] for header in row.headers if header.lower() not in ("", *COLUMNS)}
    more |= {"one without a header": "text"} if row.unnamed else {}
    return int(task[1]), _Entry(split, f"{split}/{name.as_posix()}", int(label), supervised, scene, more)


def _capped(entries: list[_Entry], size: int | None) -> list[_Entry]:
    """The first of each label in turn, until there are `size`, in their own order."""
    counts, turns = [0, 0], []
    for position, entry in enumerate(entries):
        counts[entry.label] += 1
        turns.append((counts[entry.label], position))
    return [entries[position] for position in sorted(position for _, position in sorted(turns)[:size])]
