"""Tables that list a folder's images with their classes or splits, such as `train.txt` and `labels.csv`."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from datagen.common.errors import UserError, suggest
from datagen.files.listing import IMAGE_SUFFIXES, split_of
from datagen.files.matching import is_number
from datagen.files.names import counted
from datagen.files.tables import CLASS_HEADERS, Line, header_key, read_grid, unread_note
from datagen.files.text import parse_flag
from datagen.photos.layout import Columns
from datagen.protocol.source import Split

_LABELS = (*CLASS_HEADERS[:-1], "species", "breed", "target", "classid", "labelid", "categoryid", "y")
_SPLITS = ("split", "set", "subset", "partition", "phase", "usage", "dataset")
_FLAGS: dict[str, tuple[Split, Split]] = {
    **dict.fromkeys(("istrain", "istraining", "istrainingimage", "train"), ("test", "train")),
    **dict.fromkeys(("isval", "isvalid", "isvalidation"), ("train", "val")),
    **dict.fromkeys(("istest", "test"), ("train", "test")),
}
"""A yes-or-no column's splits for no and for yes."""
_SAMPLED = 200


class Images:
    """The images under a folder, as relative paths. A table may give more of a path, less of it, or no suffix."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._by_name: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
        for path in paths:
            *folders, name = _parts(path)
            for form in {name, name.rpartition(".")[0]}:
                self._by_name.setdefault(form, []).append((path, tuple(folders[::-1])))

    def named(self, cell: str) -> list[str]:
        *given, name = _parts(cell)
        upward, alike = tuple(given[::-1]), self._by_name.get(name, ())
        exact = [path for path, own in alike if own == upward]
        return exact or [path for path, own in alike if own[: len(upward)] == upward[: len(own)]]


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts or ("",)


class Entry(NamedTuple):
    image: str
    label: str | None
    split: Split | None
    where: str


@dataclass(frozen=True)
class Listing:
    path: Path
    entries: list[Entry]
    is_named: bool
    """Whether a header says that the labels are classes. Otherwise only their place suggests it."""
    skipped: list[str]


def read_listing(root: Path, path: Path, images: Images, columns: Columns) -> Listing | None:
    """None for a file that lists no images of this folder."""
    lines = read_grid(path, lambda cell: bool(images.named(cell)))
    top, width = lines[:_SAMPLED], max((len(line.cells) for line in lines[:_SAMPLED]), default=0)
    hits = [{line.at(column) for line in top if images.named(line.at(column))} for column in range(width)]
    if not any(hits):
        return None
    files = max(range(width), key=lambda column: len(hits[column]))
    own_split = split_of(path.stem) or ("train" if re.match("train_?val", path.stem.lower()) else None)
    own_split = own_split or (split_of(path.parent.name) if path.parent != root else None)
    is_bare = all(map(is_number, hits[files]))  # They may as well count the lines of a list of classes.
    if is_bare and not own_split and 2 * len(lines) < len(images.paths):
        return None
    start = next(at for at, line in enumerate(top) if _names_a_file(line.at(files), images))
    before = [line for line in top[:start] if line.at(files)]
    header = next((line for line in before if _is_header(line)), before[0] if before else Line(0, []))
    body = [line for line in lines if line.number > header.number]
    if columns.image and header.cells:
        files = _column(path, header, columns.image, "image")
    keys = [header_key(header.at(column)) for column in range(width)]
    others = [column for column in range(width) if column != files and any(line.at(column) for line in body)]
    splits = [c for c in others if keys[c] in _FLAGS or all(_is_split(line.at(c)) for line in body)]
    splits = (splits or [c for c in others if keys[c] in _SPLITS[:-1]])[:1]
    others = [column for column in others if column not in splits]
    if columns.label and header.cells:
        named = [_column(path, header, columns.label, "label")] if others else []
    else:
        named = sorted((c for c in others if keys[c] in _LABELS), key=lambda c: _LABELS.index(keys[c]))
        named.sort(key=lambda column: all(is_number(line.at(column)) for line in body))
    guessed = [c for c in others if c > files] if not header.cells else others * (len(others) == 1)
    labels = (named or guessed)[:1]

    entries, absent = [], []
    for line in body:
        where, cell = f"{path}, line {line.number}", line.at(files)
        label = line.at(labels[0]) if labels else None
        split = _split(line.at(splits[0]), keys[splits[0]], where) if splits else own_split
        if found := images.named(cell):
            entries.append(
                Entry(
                    _the_one(found, path.parent.relative_to(root), split, label, where), label, split, where
                )
            )
        else:
            absent.append(cell)
    unread = [header.at(c) or f"number {c + 1}" for c in others if c not in labels]
    skipped = [*counted(f"Files in {path.name} that the folder lacks", absent), *unread_note(path, unread)]
    return Listing(path, entries, bool(named), skipped)


def _names_a_file(cell: str, images: Images) -> bool:
    return bool(images.named(cell)) or cell.lower().endswith(IMAGE_SUFFIXES)


def _is_header(line: Line) -> bool:
    return any(header_key(cell) in (*_LABELS, *_SPLITS, *_FLAGS) for cell in line.cells)


def _column(path: Path, header: Line, name: str, key: str) -> int:
    if header_key(name) not in (keys := list(map(header_key, header.cells))):
        raise UserError(f"`data.columns.{key}`: {path} has no column {name!r}. {suggest(name, header.cells)}")
    return keys.index(header_key(name))


def _is_split(cell: str) -> bool:
    return split_of(cell) is not None and not re.search(r"[/\\.]", cell)


def _split(cell: str, key: str, where: str) -> Split:
    if key in _FLAGS:
        return _FLAGS[key][parse_flag(cell, where)]
    if (split := split_of(cell)) is None:
        raise UserError(f"{where}: {cell!r} is no split. Write train, val or test.")
    return split


def _the_one(found: list[str], beside: Path, split: Split | None, label: str | None, where: str) -> str:
    """Among images of one name: that under the table's folder, in its split's folder, or in its class's."""
    folders = {path: path.split("/")[:-1] for path in found}
    for fits in (
        lambda own: tuple(own[: len(beside.parts)]) == beside.parts,
        lambda own: split is not None and split in map(split_of, own),
        lambda own: label in own,
    ):
        found = [path for path in found if fits(folders[path])] or found
    if len(found) > 1:
        raise UserError(f"{where}: this may be {found[0]} or {found[1]}. Give its folder and suffix too.")
    return found[0]
