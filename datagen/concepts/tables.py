"""Each class's concepts in a table: a row for each pair, lists across rows, or a matrix."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from datagen.common.errors import UserError
from datagen.concepts.bare_matrix import is_matrix, read_bare_matrix
from datagen.concepts.entries import Entries
from datagen.files.matching import Classes
from datagen.files.names import counted
from datagen.tables.class_lists import ORIGIN
from datagen.tables.reading import Column, Line, Table, read_lines, unread_note, with_header
from datagen.tables.words import (
    CLASS_HEADERS,
    header_key,
    holds_values,
    is_numeric,
    items_of,
    list_separator,
    value_of,
)

_CONCEPT = re.compile(r"(concept|attribute|predicate|descriptor|feature|trait)(s|name|[0-9]*)")
_PRESENCE = re.compile(r"(is|has)?(present|presence|value|flag|has|true|active|applies|label|target)")
_COUNTER = re.compile(r"|#|no\.?|nr\.?|unnamed:0|(class|concept|attribute|row)?(id|idx|index|number)|label")


def read_concept_table(entries: Entries, classes: Classes) -> None:
    def is_known(cell: str) -> bool:
        return classes.recognises(cell) or _is_heading(cell) or is_numeric(cell)

    def is_entry(line: Line) -> bool:
        return classes.may_be(line.at(0))

    if not (lines := read_lines(entries.path, is_known)):
        raise UserError(f"{entries.path} is empty. It needs a header row with: class, concept.")
    table = with_header(entries.path, lines, _is_heading, is_entry)
    if is_matrix(lines):
        read_bare_matrix(entries, lines, classes)
    elif _has_a_column_for_each_class(table, classes):
        _read_by_column(entries, table)
    elif _has_header(table):
        _read_under_header(entries, table, classes)
    else:
        for line in _without_title(lines, table):
            entries.own(line.at(0), line.number).extend(_texts(entries, line, range(1, len(line.cells))))


def _is_heading(cell: str) -> bool:
    return header_key(cell) in CLASS_HEADERS or bool(_CONCEPT.fullmatch(header_key(cell)))


def _is_of_values(table: Table) -> bool:
    """All but its first column."""
    columns = table.columns[1:]
    return all(holds_values(column.cells) for column in columns) and any(each.values for each in columns)


def _has_a_column_for_each_class(table: Table, classes: Classes) -> bool:
    across, down = table.header.cells[1:], table.columns[0].cells
    return _is_of_values(table) and sum(map(classes.may_be, across)) > sum(map(classes.may_be, down))


def _has_header(table: Table) -> bool:
    """The first line may as well be that of a class which is not used."""
    header = table.header
    return header.is_wide and (
        any(map(_is_heading, header.cells)) or _is_of_values(table) or not header.at(0)
    )


def _without_title(lines: list[Line], table: Table) -> list[Line]:
    return lines if not table.header.cells else [table.header] * table.header.is_wide + table.body


def _texts(entries: Entries, line: Line, columns: Iterable[int]) -> list[str]:
    """Concepts in cells that no header explains."""
    texts = [cell for column in columns if (cell := line.at(column))]
    for text in texts:
        if is_numeric(text) or text.lower() in ("true", "false"):
            raise UserError(
                f"{entries.path}, line {line.number}: {text!r} is no concept. Give the table a header, such as "
                "`class,concept,present`."
            )
    return texts


def _read_by_column(entries: Entries, table: Table) -> None:
    concepts, *others = table.columns
    for column in others:
        for row, (concept, cell) in enumerate(zip(concepts.cells, column.cells, strict=True)):
            if column.heading and entries.is_present(cell, table.where(row, column)):
                entries.own(column.heading, table.header.number).append(concept)


def _read_under_header(entries: Entries, table: Table, classes: Classes) -> None:
    table.check_distinct([each.heading for each in table.columns if not _CONCEPT.fullmatch(each.key)])
    listing, others = _listing_columns(table.columns), []
    for column in table.columns:
        if column.heading == ORIGIN:
            entries.origin = next(filter(None, column.cells), None)
        elif column not in listing:
            others.append(column)
    if not others:
        raise UserError(
            f"{table.path}, line {table.header.number}: the header needs a column 'class'. Add it."
        )
    others.remove(names := _class_column(others, classes))
    reader = _Reader(entries, table, names)
    read = reader.pairs(listing, others) if listing else reader.matrix(others)
    entries.skipped += unread_note(
        table.path, [other.name for other in others if other not in read and other.values]
    )


def _listing_columns(columns: Sequence[Column]) -> list[Column]:
    """Those whose cells name concepts. In a wide table, `feature 1` with numbers is a concept itself."""
    named = [column for column in columns if _CONCEPT.fullmatch(column.key)]
    of_text = [column for column in named if not column.values or not holds_values(column.cells)]
    return of_text or (named[:1] if len(columns) < 4 else [])


def _class_column(columns: Sequence[Column], classes: Classes) -> Column:
    named = [column for column in columns if column.key in CLASS_HEADERS]
    named.sort(key=lambda column: CLASS_HEADERS.index(column.key))
    return max(named or columns, key=lambda column: sum(map(classes.may_be, column.cells)))


@dataclass(frozen=True)
class _Reader:
    """Each way of reading returns the columns that it used."""

    entries: Entries
    table: Table
    names: Column

    def pairs(self, listing: list[Column], others: list[Column]) -> list[Column]:
        entries, table = self.entries, self.table
        if len(self.names.values) < len(table.body):  # With a row for each class, its list may run across.
            table.check_width()
        across = [column for column in others if column.at > listing[0].at and not column.key]
        presence = self._presence([column for column in others if column.key], listing[0])
        lists = zip(*map(_lists_in, listing), strict=True)
        said: dict[tuple[str, str], bool] = {}
        for row, (line, name, cells) in enumerate(zip(table.body, self.names.cells, lists, strict=True)):
            texts = [*chain(*cells), *_texts(entries, line, [column.at for column in across])]
            is_present = all(self._says_yes(row, column) for column in presence)
            for concept in texts:
                if said.setdefault((name, concept), is_present) != is_present:
                    problem = f"an earlier row says the opposite of {name!r} and {concept!r}"
                    raise UserError(f"{table.where(row)}: {problem}. Keep one.")
            entries.own(name, line.number).extend(texts if is_present else [])
        return across + presence

    def matrix(self, others: list[Column]) -> list[Column]:
        """A column for each concept; or without numbers, a column for each kind of concept, such as `colour`."""
        others = [
            other for other in others if not (_COUNTER.fullmatch(other.key) and holds_values(other.cells))
        ]
        flags = [column for column in others if column.key and holds_values(column.cells)]
        if any(column.values for column in flags):
            self._read_flags(flags)
            return flags
        self._read_kinds(others)
        return others

    def _says_yes(self, row: int, column: Column) -> bool:
        return self.entries.is_present(column.cells[row], self.table.where(row, column))

    def _presence(self, others: list[Column], concepts: Column) -> list[Column]:
        """The column that says whether a row's class has its concept, if there is one."""
        pairs = set(zip(self.names.cells, concepts.cells, strict=True))
        classes = len(set(self.names.cells))
        is_every_pair = classes > 1 and len(pairs) == classes * len(set(concepts.cells))
        found = []
        for column in filter(self._may_say_presence, others):
            if _PRESENCE.fullmatch(column.key) or self.entries.threshold is not None:
                found.append(column)
            elif is_every_pair or {value_of(cell or "no") for cell in column.cells} == {0, 1}:
                raise UserError(
                    f"{self.table.path}: the column {column.heading!r} may say whether a class has a "
                    "concept. If so, call it `present`, or set `concepts.threshold`. If not, remove it."
                )
        if len(found) > 1:
            both = f"{found[0].heading!r} and {found[1].heading!r}"
            raise UserError(
                f"{self.table.path}: both {both} may say whether a class has a concept. Keep one."
            )
        return found

    def _may_say_presence(self, column: Column) -> bool:
        follows_class = len(set(zip(self.names.cells, column.cells, strict=True))) == len(
            set(self.names.cells)
        )
        is_counter = _COUNTER.fullmatch(column.key) and (follows_class or column.key != "label")
        return bool(column.values) and holds_values(column.cells) and not is_counter

    def _read_flags(self, flags: list[Column]) -> None:
        entries = self.entries
        for row, (line, name) in enumerate(zip(self.table.body, self.names.cells, strict=True)):
            if name in entries.by_key:
                raise UserError(
                    f"{self.table.where(row)}: {name!r} has a row already. Keep one; or for a row for "
                    "each pair, call the columns `class`, `concept` and `present`."
                )
            entries.own(name, line.number).extend(flag.heading for flag in flags if self._says_yes(row, flag))
        used = set(chain(*entries.by_key.values()))
        idle = [column.heading for column in flags if column.heading not in used]
        entries.skipped += counted(f"Concepts in {entries.path.name} that no class has", idle)

    def _read_kinds(self, columns: list[Column]) -> None:
        has_several = sum(bool(column.key) for column in self.table.columns) > 2
        for row, (line, name) in enumerate(zip(self.table.body, self.names.cells, strict=True)):
            class_concepts = self.entries.own(name, line.number)
            for column in columns:
                if cell := column.cells[row]:
                    class_concepts.append(
                        f"{column.heading}: {cell}" if column.heading and has_several else cell
                    )


def _lists_in(column: Column) -> list[list[str]]:
    """Under a heading in the plural, a cell is a list."""
    if not column.key.endswith("s"):
        return [[cell] for cell in column.cells]
    separator = list_separator(column.cells)
    return [items_of(cell, separator) for cell in column.cells]
