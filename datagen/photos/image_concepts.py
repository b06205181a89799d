"""Concept labels for each photograph, and the table in which a user gives them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from datagen.common.errors import UserError
from datagen.files.names import tidy
from datagen.files.tables import Row, read_table, unread_columns
from datagen.files.text import is_flag, parse_flag

MAX_CONCEPTS = 10_000
_NO_CONCEPTS = ("file", "class", "label", "split")


@dataclass(frozen=True)
class ImageConcepts:
    path: Path
    concepts: list[str]
    by_file: dict[str, np.ndarray]
    """[concepts] 0 or 1, by the file's path as the table gives it."""
    notes: list[str] = field(default_factory=list)

    def of(self, photo: str) -> np.ndarray:
        return self.by_file[self._entry(photo)]

    def unmatched(self, photos: Iterable[str]) -> list[str]:
        """The table's files that are none of `photos`. One that stands for two of them is refused."""
        owners: dict[str, str] = {}
        for photo in photos:
            for entry in self._entries(photo):
                if owners.setdefault(entry, photo) != photo:
                    raise UserError(
                        f"{self.path}: {entry!r} may be {owners[entry]!r} or {photo!r}. Give its folder too."
                    )
        return [entry for entry in self.by_file if entry not in owners]

    def _entry(self, photo: str) -> str:
        if not (found := self._entries(photo)):
            raise UserError(f"{self.path} has no row for the image {photo!r}. Add one, or remove the image.")
        if len(found) > 1:
            raise UserError(f"{self.path}: {found[0]!r} and {found[1]!r} are both {photo!r}. Keep one.")
        return found[0]

    def _entries(self, photo: str) -> list[str]:
        """A table's path may start higher or lower than the data set's folder."""
        parts = _parts(photo)
        alike = self._by_name.get(parts[0], [])
        exact = [entry for entry, own in alike if own == parts]
        return exact or [entry for entry, own in alike if own[: len(parts)] == parts[: len(own)]]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, tuple[str, ...]]]]:
        found: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
        for entry in self.by_file:
            found.setdefault(_parts(entry)[0], []).append((entry, _parts(entry)))
        return found


def _parts(path: str) -> tuple[str, ...]:
    """From the file's name upward."""
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts[::-1] or ("",)


def stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def read_image_concepts(path: Path) -> ImageConcepts:
    """Beside `file`: a column `concepts` of lists, a column `concept` of one each, or a column for each concept."""
    return _read(path, stamp(path))


@lru_cache(1)  # It is asked for once a class.
def _read(path: Path, _stamp: object) -> ImageConcepts:
    if not (rows := read_table(path, ("file",))):
        raise UserError(f"{path} has no rows. Give one for each image.")
    columns = [name for name in rows[0].cells if name not in _NO_CONCEPTS]
    listing = next((name for name in ("concepts", "concept") if name in columns), None)
    columns = [name for name in columns if listing or any(is_flag(row.cells[name]) for row in rows)]
    if not columns:
        raise UserError(f"{path} needs a column `concepts`, or a column of 1 and 0 for each concept. Add it.")
    separator = "[;|\n]" if listing and any(re.search("[;|\n]", row.cells[listing]) for row in rows) else ","
    having: dict[str, list[str]] = {}
    for row in rows:
        if not (file := row.cells["file"]):
            raise UserError(f"{path}, line {row.line}: the file is missing. Give it on every row.")
        if listing is None:
            own = [name for name in columns if _flag(row, name, path)]
        else:
            own = re.split(separator, row.cells[listing]) if listing == "concepts" else [row.cells[listing]]
        own = list(filter(None, map(tidy, own)))
        if listing != "concept" and set(having.get(file, own)) != set(own):
            raise UserError(
                f"{path}, line {row.line}: an earlier row gives {file!r} other concepts. Keep one."
            )
        having.setdefault(file, []).extend(own)
    concepts = sorted(
        {each for own in having.values() for each in own} if listing else set(map(tidy, columns))
    )
    check_count(path, concepts)
    place, values = (
        {name: i for i, name in enumerate(concepts)},
        np.zeros((len(having), len(concepts)), np.int8),
    )
    for labels, own in zip(values, having.values(), strict=True):
        labels[[place[each] for each in own]] = 1
    notes = unread_columns(path, rows, ("file", *([listing] if listing else columns)))
    return ImageConcepts(path, concepts, dict(zip(having, values, strict=True)), notes)


def check_count(origin: object, concepts: list[str]) -> None:
    if not 0 < len(concepts) <= MAX_CONCEPTS:
        raise UserError(f"{origin} has {len(concepts):,} concepts. Give from 1 to {MAX_CONCEPTS:,}.")


def _flag(row: Row, column: str, path: Path) -> bool:
    return parse_flag(row.cells[column], f"{path}, line {row.line}, column {column!r}")
