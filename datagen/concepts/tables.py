"""Concepts in a table: a row for each pair, lists across rows, or a matrix with or without its names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.files.class_lists import ORIGIN, listed_lines
from datagen.files.matching import Classes
from datagen.files.names import counted
from datagen.files.tables import CLASS_HEADERS, Line, header_key, read_grid, unread_note

_CONCEPT = re.compile(r"(concept|attribute|predicate|descriptor|feature|trait)(s|name|[0-9]*)")
_PRESENCE = re.compile(r"(is|has)?(present|presence|value|flag|has|true|active|applies|label|target)")
_COUNTER = re.compile(r"|#|no\.?|nr\.?|unnamed:0|(class|concept|attribute|row)?(id|idx|index|number)|label")
_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "x", "✓", "✔"), 1.0),
    **dict.fromkeys(("false", "no", "n", "-", ""), 0.0),
}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?")
_TITLE_ROWS = 20


@dataclass
class Entries:
    """What one file says, before its keys are matched to classes."""

    path: Path
    threshold: float | None
    by_key: dict[str, Any] = field(default_factory=dict)
    origin: Any = None
    skipped: list[str] = field(default_factory=list)
    has_numbers: bool = False

    def is_present(self, cell: str, where: str) -> bool:
        if (value := _value(cell)) is None:
            raise UserError(f"{self.path}, {where}: {cell!r} is neither true nor false. Write 1 or 0.")
        if self.threshold is not None and cell.lower() not in _WORDS:
            self.has_numbers = True
            return value > self.threshold
        if value not in (-1, 0, 1):
            raise UserError(
                f"{self.path}, {where}: {cell} is neither 1 nor 0. To give a class the concepts above some "
                "number, set `concepts.threshold` to it."
            )
        return value == 1

    def own(self, key: str, line: int) -> list[str]:
        """The list of the class that a line names."""
        if not key or key == ORIGIN:
            raise UserError(f"{self.path}, line {line}: the class is missing. Give it on every row.")
        return self.by_key.setdefault(key, [])


def _value(cell: str) -> float | None:
    word = cell.lower()
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else _WORDS.get(word)


def _holds_values(cells: Iterable[str]) -> bool:
    """Most of them: a slip in such a column is then an error, and does not make it a column of text."""
    written = [_value(cell) is not None for cell in cells if cell]
    return 2 * sum(written) >= len(written)


def read_concept_table(entries: Entries, classes: Classes) -> None:
    def is_known(cell: str) -> bool:
        return classes.recognises(cell) or _is_header(cell) or bool(_NUMBER.fullmatch(cell))

    if not (lines := read_grid(entries.path, is_known)):
        raise UserError(f"{entries.path} is empty. It needs a header row with: class, concept.")
    if _is_matrix(lines):
        return _bare_matrix(entries, lines, classes)
    wide = [at for at, line in enumerate(lines[:_TITLE_ROWS]) if sum(map(bool, line.cells)) > 1]
    named = [
        at for at in wide if any(map(_is_header, lines[at].cells)) and not classes.may_be(lines[at].at(0))
    ]
    header, *body = lines[(named or wide or [0])[0] :]
    columns = list(zip_longest(*(line.cells for line in body), fillvalue=""))
    is_numeric = len(columns) > 1 and all(map(_holds_values, columns[1:])) and any(map(any, columns[1:]))
    if is_numeric and sum(map(classes.may_be, header.cells[1:])) > sum(map(classes.may_be, columns[0])):
        for line in body:
            for column, key in enumerate(header.cells[1:], 1):
                if key and entries.is_present(line.at(column), f"line {line.number}, column {key!r}"):
                    entries.own(key, header.number).append(line.at(0))
    elif named or is_numeric or (not header.at(0) and body):
        _under_header(entries, header, body, classes)
    else:
        for line in (header, *body):
            entries.own(line.at(0), line.number).extend(_texts(entries, line, range(1, len(line.cells))))
    return None


def _is_header(cell: str) -> bool:
    return header_key(cell) in CLASS_HEADERS or bool(_CONCEPT.fullmatch(header_key(cell)))


def _texts(entries: Entries, line: Line, columns: Iterable[int]) -> list[str]:
    """Concepts in cells that no header explains."""
    texts = [cell for column in columns if (cell := line.at(column))]
    if odd := next(
        (text for text in texts if _NUMBER.fullmatch(text) or text.lower() in ("true", "false")), None
    ):
        raise UserError(
            f"{entries.path}, line {line.number}: {odd!r} is no concept. Give the table a header, such as "
            "`class,concept,present`."
        )
    return texts


def _under_header(entries: Entries, header: Line, body: Sequence[Line], classes: Classes) -> None:
    width = max(len(line.cells) for line in (header, *body))
    keys = [header_key(header.at(column)) for column in range(width)]
    cells = [[line.at(column) for line in body] for column in range(width)]
    for column, name in enumerate(header.cells):
        if name and name in header.cells[:column] and not _CONCEPT.fullmatch(keys[column]):
            raise UserError(f"{entries.path}, line {header.number}: duplicate column {name!r}. Rename one.")
    listing = [column for column in range(width) if _CONCEPT.fullmatch(keys[column])]
    listing = [
        column for column in listing if not any(cells[column]) or not _holds_values(cells[column])
    ] or listing[:1] * (width < 4)
    others = [column for column in range(width) if column not in listing and header.at(column) != ORIGIN]
    if not others:
        raise UserError(f"{entries.path}, line {header.number}: the header needs a column 'class'. Add it.")
    named = sorted(
        (c for c in others if keys[c] in CLASS_HEADERS), key=lambda c: CLASS_HEADERS.index(keys[c])
    )
    class_column = max(named or others, key=lambda column: sum(map(classes.may_be, cells[column])))
    others.remove(class_column)
    if ORIGIN in header.cells:
        entries.origin = next(filter(None, cells[header.cells.index(ORIGIN)]), None)
    table = _Table(entries, header, body, keys, cells, class_column)
    read = table.pairs(listing, others) if listing else table.matrix(others)
    unread = [column for column in others if column not in read and any(cells[column])]
    entries.skipped += unread_note(entries.path, [header.at(c) or f"number {c + 1}" for c in unread])


@dataclass(frozen=True)
class _Table:
    """Each way of reading it returns the columns that it used."""

    entries: Entries
    header: Line
    body: Sequence[Line]
    keys: list[str]
    cells: list[list[str]]
    class_column: int

    def where(self, line: Line, column: int) -> str:
        return f"line {line.number}, column {self.header.at(column)!r}"

    def pairs(self, listing: list[int], others: list[int]) -> list[int]:
        entries, names = self.entries, self.cells[self.class_column]
        across = [column for column in others if column > listing[0] and not self.keys[column]]
        long = next((line for line in self.body if any(line.cells[len(self.header.cells) :])), None)
        if long and len(set(names)) < len(names):
            problem = f"{len(long.cells)} cells under {len(self.header.cells)} columns"
            raise UserError(f"{entries.path}, line {long.number}: {problem}. Quote cells that hold a comma.")
        presence = self.presence([column for column in others if self.keys[column]], listing[0])
        said: dict[tuple[str, str], bool] = {}
        for line, name in zip(self.body, names, strict=True):
            own = [each for column in listing for each in self.listed(line, column)]
            own += _texts(entries, line, across)
            is_present = all(entries.is_present(line.at(c), self.where(line, c)) for c in presence)
            for concept in own:
                if said.setdefault((name, concept), is_present) != is_present:
                    problem = f"an earlier row says the opposite of {name!r} and {concept!r}"
                    raise UserError(f"{entries.path}, line {line.number}: {problem}. Keep one.")
            entries.own(name, line.number).extend(own if is_present else [])
        return across + presence

    def listed(self, line: Line, column: int) -> list[str]:
        """Under a header in the plural, a cell is a list."""
        if not self.keys[column].endswith("s"):
            return [line.at(column)]
        separator = "[;|\n]" if any(re.search("[;|\n]", cell) for cell in self.cells[column]) else ","
        cell = line.at(column)
        if re.fullmatch(r"\[.*\]", cell):  # A list as Python or JSON writes it.
            return [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)]
        return re.split(separator, cell)

    def presence(self, others: list[int], concept_column: int) -> list[int]:
        """The column that says whether a row's class has its concept, if there is one."""
        pairs = set(zip(self.cells[self.class_column], self.cells[concept_column], strict=True))
        names, concepts = ({pair[side] for pair in pairs} for side in (0, 1))
        is_every_pair = len(names) > 1 and len(pairs) == len(names) * len(concepts)
        found = []
        for column in others:
            key, cells = self.keys[column], self.cells[column]
            by_class = len(set(zip(self.cells[self.class_column], cells, strict=True))) == len(names)
            if (
                not any(cells)
                or not _holds_values(cells)
                or (_COUNTER.fullmatch(key) and (by_class or key != "label"))
            ):
                continue
            if _PRESENCE.fullmatch(key) or self.entries.threshold is not None:
                found.append(column)
            elif is_every_pair or set(map(_value, cells)) == {0, 1}:
                raise UserError(
                    f"{self.entries.path}: the column {self.header.at(column)!r} may say whether a class has a "
                    "concept. If so, call it `present`, or set `concepts.threshold`. If not, remove it."
                )
        if len(found) > 1:
            both = " and ".join(repr(self.header.at(column)) for column in found[:2])
            raise UserError(
                f"{self.entries.path}: both {both} may say whether a class has a concept. Keep one."
            )
        return found

    def matrix(self, others: list[int]) -> list[int]:
        """A column for each concept; or without numbers, a column for each kind of concept, such as `colour`."""
        entries = self.entries
        others = [
            c for c in others if not _COUNTER.fullmatch(self.keys[c]) or not _holds_values(self.cells[c])
        ]
        flags = [column for column in others if self.keys[column] and _holds_values(self.cells[column])]
        is_matrix = any(any(self.cells[column]) for column in flags)
        for line, name in zip(self.body, self.cells[self.class_column], strict=True):
            if is_matrix and name in entries.by_key:
                raise UserError(
                    f"{entries.path}, line {line.number}: {name!r} has a row already. Keep one; or for a row for "
                    "each pair, call the columns `class`, `concept` and `present`."
                )
            own = entries.own(name, line.number)
            for column in flags if is_matrix else others:
                kind, cell = self.header.at(column), line.at(column)
                if is_matrix:
                    own += [kind] * entries.is_present(cell, self.where(line, column))
                elif cell:
                    own.append(f"{kind}: {cell}" if kind and sum(map(bool, self.keys)) > 2 else cell)
        if is_matrix:
            used = {concept for own in entries.by_key.values() for concept in own}
            idle = [self.header.at(column) for column in flags if self.header.at(column) not in used]
            entries.skipped += counted(f"Concepts in {entries.path.name} that no class has", idle)
        return flags if is_matrix else others


def _is_matrix(lines: Sequence[Line]) -> bool:
    cells = [cell for line in lines for cell in line.cells]
    return len(cells) > len(lines) > 1 and all(map(_NUMBER.fullmatch, cells))


def find_matrix(folder: Path, threshold: float | None) -> Path:
    """Among a folder's text files, the matrix of 0 and 1; or with a threshold, that of other numbers."""
    found = []
    for path in _text_files(folder):
        if _is_matrix(lines := read_grid(path, lambda cell: bool(_NUMBER.fullmatch(cell)))):
            found.append((path, {_value(cell) for line in lines for cell in line.cells} <= {0, 1}))
    fitting = [path for path, is_binary in found if is_binary == (threshold is None) or len(found) == 1]
    if len(fitting) != 1:
        raise UserError(f"{folder} holds {len(fitting)} matrices of concepts. Give --concepts one file.")
    return fitting[0]


def _text_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".txt", ".names"))


def _bare_matrix(entries: Entries, lines: Sequence[Line], classes: Classes) -> None:
    """The names of its rows and columns are in two lists beside it, as Animals with Attributes has them."""
    path, width = entries.path, len(lines[0].cells)
    for line in (line for line in lines if len(line.cells) != width):
        raise UserError(f"{path}, line {line.number}: {len(line.cells)} numbers, not {width}. Fix the row.")
    lists = {file: listed_lines(file) for file in _text_files(path.parent) if file != path}
    lists = {file: names for file, names in lists.items() if not all(_NUMBER.match(name) for name in names)}

    def beside(count: int, what: str, are_classes: bool) -> list[str]:
        fitting = {
            file: names
            for file, names in lists.items()
            if len(names) == count
            and (2 * sum(map(classes.may_be, names)) >= len(classes.names)) == are_classes
        }
        if len({tuple(names) for names in fitting.values()}) != 1:
            found = " and ".join(file.name for file in fitting) or "no file"
            raise UserError(
                f"{path} needs one text file beside it that lists its {count} {what}, and {found} would fit. "
                "Keep one such list there, or give the matrix a header row and a column of classes."
            )
        return next(iter(fitting.values()))

    names, concepts = beside(len(lines), "classes", True), beside(width, "concepts", False)
    for name, line in zip(names, lines, strict=True):
        pairs = zip(concepts, line.cells, strict=True)
        own = [concept for concept, cell in pairs if entries.is_present(cell, f"line {line.number}")]
        entries.own(name, line.number).extend(own)
    missing = [names[at] for at, line in enumerate(lines) if -1 in map(_value, line.cells)]
    entries.skipped += counted(f"Classes in {path.name} with a missing value (-1), taken as absent", missing)
