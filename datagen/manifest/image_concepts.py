"""Concept labels for each photograph, and the table in which a user gives them."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from datagen.common.errors import UserError
from datagen.files.listing import printable
from datagen.files.names import counted, tidy
from datagen.protocol.source import NOT_KNOWN
from datagen.tables.images import Images
from datagen.tables.reading import Column, Table
from datagen.tables.roles import (
    CONCEPT_PREFIX,
    LIST_HEADERS,
    Roles,
    check_settings,
    holds_flags,
    prefixed,
    read_roles,
    with_concepts,
)
from datagen.tables.settings import Columns
from datagen.tables.words import is_unknown, items_of, list_separator, plain_number, value_of

MAX_CONCEPTS = 10_000
_Labels = Iterator[tuple[str, np.ndarray]]
"""Concepts, each with its label [rows]."""


@dataclass(frozen=True)
class ImageConcepts:
    path: Path
    concepts: list[str]
    by_file: dict[str, np.ndarray]
    """[concepts] 1, 0 or `NOT_KNOWN`, by the photograph's path."""
    notes: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    """Sentences for the card, on how the table was read."""

    def of(self, photo: str) -> np.ndarray:
        found = self.by_file.get(photo)
        return np.full(len(self.concepts), NOT_KNOWN, np.int8) if found is None else found


def check_count(origin: object, concepts: Sized) -> None:
    if not 0 < len(concepts) <= MAX_CONCEPTS:
        raise UserError(f"{origin} has {len(concepts):,} concepts. Give from 1 to {MAX_CONCEPTS:,}.")


def read_image_concepts(
    path: Path, photos: Sequence[str], settings: Columns, blank: str = "auto"
) -> ImageConcepts:
    """`blank` is that key of `data`."""
    images = Images(photos)
    found = read_roles(path, images, settings)
    if len(found) > 1:
        raise UserError(f"{path} has {len(found)} sheets that name images. Put the concepts of all into one.")
    if not found:
        raise UserError(
            f"{path} names no image of the data set. Give it a column `file`, with paths such as "
            f"{printable(images.paths[0])}, and a row for each image."
        )
    return concepts_in(found[0], images, settings, blank)


def concepts_in(roles: Roles, images: Images, settings: Columns, blank: str) -> ImageConcepts:
    """They are sorted by name, unless their headings have the prefix `concept:`."""
    path, roles = roles.table.path, _with_concepts(roles, settings)
    flags = _Flags(
        roles.table, [column for column in roles.concepts if _is_of_flags(column, settings)], blank
    )
    labels: dict[str, np.ndarray] = {}
    if flags.columns:
        check_count(path, flags.columns)
    for column in roles.concepts:
        labels.update(flags.labels(column) if column in flags.columns else _named_in(path, column))
    check_count(path, concepts := list(labels) if prefixed(roles.concepts) else sorted(labels))
    by_file, absent = _by_file(roles, images, np.stack([labels[name] for name in concepts], 1))
    lacking = [printable(photo) for photo in images.paths if photo not in by_file]
    notes = [
        *roles.unread(),
        *counted(f"Files in {path.name} that the data set lacks", absent),
        *counted(f"Images that {path.name} has no row for, whose concepts are unknown", lacking),
    ]
    return ImageConcepts(path, concepts, by_file, notes, [roles.in_words(path.name), *flags.rule()])


def _with_concepts(found: Roles, settings: Columns) -> Roles:
    path = found.table.path
    check_settings(Columns(concepts=settings.concepts).given(), [found.table], path)
    roles = with_concepts(found)
    roles.table.check_width()
    roles.table.check_distinct([column.heading.lower() for column in roles.table.columns])
    if empty := [
        column for column in roles.concepts or found.table.columns if _is_an_empty_concept(column, roles)
    ]:
        raise UserError(
            f"{path}: the column {empty[0].name!r} is empty, so it labels no image. Fill it, or remove it."
        )
    if not roles.concepts:
        raise UserError(
            f"{path} needs a column `concepts`, or a column for each concept. Add one, or name those that it has "
            "in `data.columns.concepts`."
        )
    return roles


def _is_an_empty_concept(column: Column, roles: Roles) -> bool:
    """Among other concepts, an empty column may say no of every image."""
    return bool(column.heading) and not column.values and not any(column.values for column in roles.concepts)


def _is_of_flags(column: Column, settings: Columns) -> bool:
    """A column that the user names may hold grades, such as 0, 1 and 2."""
    if prefixed([column]):
        return True
    values = {value_of(cell) for cell in column.values if not is_unknown(cell)}
    are_grades = settings.concepts and None not in values and not values <= {-1, 0, 1}
    return column.key not in LIST_HEADERS and holds_flags(column) and not are_grades


class _Flags:
    """Where a table writes no as 0, a blank and -1 are unknown. Otherwise -1 is its no, or failing that a blank."""

    def __init__(self, table: Table, columns: list[Column], blank: str) -> None:
        self.table, self.columns = table, set(columns)
        self.written = {value_of(cell) for column in columns for cell in column.values}
        self.minus_one = NOT_KNOWN if 0 in self.written else 0
        is_unknown_blank = blank == "unknown" or (blank == "auto" and not self.written.isdisjoint((0, -1)))
        self.blank = NOT_KNOWN if is_unknown_blank else 0

    def labels(self, column: Column) -> _Labels:
        meant = {cell: self._label(cell, column) for cell in dict.fromkeys(column.cells)}
        name = column.heading[len(CONCEPT_PREFIX) :] if prefixed([column]) else column.name.lower()
        yield tidy(name), np.array([meant[cell] for cell in column.cells], np.int8)

    def rule(self) -> list[str]:
        words = {0: "no", NOT_KNOWN: "unknown"}
        rules = [f"-1 is {words[self.minus_one]}"] if -1 in self.written else []
        if any("" in column.cells for column in self.columns):
            rules.append(f"a blank is {words[self.blank]} (`data.blank` changes that)")
        return [f"In {self.table.path.name}, {', and '.join(rules)}."] if rules else []

    def _label(self, cell: str, column: Column) -> int:
        if not cell or is_unknown(cell):
            return NOT_KNOWN if cell else self.blank
        meant: dict[float | None, int] = {1: 1, 0: 0, -1: self.minus_one}
        if value_of(cell) not in meant:
            raise UserError(
                f"{self.table.where(column.cells.index(cell), column)}: {cell!r} is neither true nor false. Write "
                "1, 0 or ?. If the column holds grades, name the concepts' columns in `data.columns.concepts`."
            )
        return meant[value_of(cell)]


def _named_in(path: Path, column: Column) -> _Labels:
    """A cell lists concepts, names one, or gives one of several values, as in `spots: regular`."""
    having: dict[str, list[int]] = {}
    unknown, separator = [], list_separator(column.values)
    for row, cell in enumerate(column.cells):
        if is_unknown(cell) or not (cell or column.key in LIST_HEADERS):
            unknown.append(row)
            continue
        for name in filter(None, map(tidy, _names(column, cell, separator))):
            having.setdefault(name, []).append(row)
    check_count(f"{path}, column {column.name!r},", list(having))
    for name, rows in having.items():
        labels = np.zeros(len(column.cells), np.int8)
        labels[unknown], labels[rows] = NOT_KNOWN, 1
        yield name, labels


def _names(column: Column, cell: str, separator: str) -> list[str]:
    if column.key == "concept":
        return [cell]
    if column.key == "concepts" or cell.startswith("[") or separator != ",":
        return items_of(cell, separator)
    return [f"{column.name}: {plain_number(cell)}".lower()]


def _by_file(roles: Roles, images: Images, labels: np.ndarray) -> tuple[dict[str, np.ndarray], list[str]]:
    """From `labels` [rows, concepts]. Also the files that the data set lacks."""
    by_file: dict[str, np.ndarray] = {}
    absent: dict[str, None] = {}
    has_several_rows = any(column.key == "concept" for column in roles.concepts)
    for row, (cell, row_labels) in enumerate(zip(roles.file.cells, labels, strict=True)):
        where, found = roles.table.where(row), images.named(cell)
        if not cell:
            raise UserError(f"{where}: the file is missing. Give it on every row.")
        if len(found) > 1:
            raise UserError(f"{where}: {cell!r} may be {found[0]!r} or {found[1]!r}. Give its folder too.")
        if not found:
            absent[cell] = None
        elif has_several_rows:
            by_file[found[0]] = np.maximum(by_file.get(found[0], row_labels), row_labels)
        elif (by_file.setdefault(found[0], row_labels) != row_labels).any():
            raise UserError(f"{where}: an earlier row gives {cell!r} other concepts. Keep one.")
    return by_file, list(absent)
