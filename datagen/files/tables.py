"""Tables as people save them: with a header that names known columns, or as a grid to make sense of."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from datagen.common.errors import UserError, suggest
from datagen.files.text import read_text

_TITLE_ROWS = 20
_SAMPLED_ROWS = 200
CLASS_HEADERS = ("class", "classname", "classes", "category", "label", "labels", "labelname", "name")
"""As `header_key` spells them, the likeliest first."""


@dataclass(frozen=True)
class Row:
    """One row of a table."""

    line: int
    cells: dict[str, str]
    """Lower-case header to stripped text. Cells that a short row leaves out are empty."""
    headers: tuple[str, ...] = ()
    """The table's headers as they are written."""
    unnamed: tuple[str, ...] = ()
    """The text in columns without a header, but for the first, where programs put a row's number."""


def _records(text: str, delimiter: str, path: str | Path) -> Iterable[tuple[int, list[str]]]:
    """The rows that are not empty, each with its first line."""
    # Only an open quote can take the extra empty line at the end into a cell.
    lines = [*io.StringIO(text), "\n"]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells and reader.line_num == len(lines):
                raise csv.Error("the file ends inside a cell")
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Look for an unclosed quote.") from None


def _find_header(text: str, required: list[str], path: str | Path) -> tuple[str, int, list[str]]:
    """The delimiter, line and names of the first row that has the required columns."""
    candidates = []
    for delimiter in ",;\t":
        top: list[tuple[int, list[str]]] = []
        with suppress(UserError):  # Under the wrong delimiter, quotes need not pair up.
            top.extend(islice(_records(text, delimiter, path), _TITLE_ROWS))
        for line, cells in top:
            names = [cell.lower() for cell in cells]
            found = sum(name in names for name in required)
            # Without a name to look for, a title is told from the header by having a single cell.
            is_wide = found > 0 or sum(map(bool, names)) > 1
            candidates.append(((found, is_wide, -line, len(names)), delimiter, line, names))
    if not candidates:
        list(_records(text, ",", path))  # Raises if an open quote hid the rows.
        columns = ", ".join(required) or "its columns"
        raise UserError(f"{path} is empty. It needs a header row with: {columns}.")
    _, delimiter, line, names = max(candidates)
    for name in required:
        if name not in names:
            hint = suggest(name, filter(None, names))
            raise UserError(f"{path}, line {line}: the header needs a column {name!r}. {hint}")
    for position, name in enumerate(names):
        if name and name in names[:position]:
            raise UserError(f"{path}, line {line}: duplicate column {name!r}. Remove or rename one.")
    return delimiter, line, names


def read_table(path: str | Path, required: Iterable[str]) -> list[Row]:
    """Reads a table with commas, semicolons or tabs, skipping empty rows and any title above the header."""
    text = read_text(path)
    delimiter, header_line, names = _find_header(text, [name.lower() for name in required], path)
    rows, headers = [], tuple(names)
    for line, cells in _records(text, delimiter, path):
        if line <= header_line:
            headers = tuple(cells)
            continue
        if any(cells[len(names) :]):
            problem = f"{len(cells)} cells under {len(names)} columns"
            raise UserError(f"{path}, line {line}: {problem}. Quote cells that contain {delimiter!r}.")
        cells += [""] * (len(names) - len(cells))
        pairs = list(zip(names, cells, strict=False))
        unnamed = tuple(cell for name, cell in pairs[1:] if cell and not name)
        rows.append(Row(line, {name: cell for name, cell in pairs if name}, headers, unnamed))
    return rows


def unread_columns(path: Path, rows: Sequence[Row], read: Iterable[str]) -> list[str]:
    """A sentence on the columns that have text, but are not among `read`; or none."""
    names = [name for name in rows[0].cells if name not in read] if rows else []
    names = [name for name in names if any(row.cells[name] for row in rows)]
    return unread_note(path, names + ["one without a header"] * any(row.unnamed for row in rows))


def unread_note(path: Path, columns: Sequence[str]) -> list[str]:
    return [f"Columns of {path.name} that are not read: {', '.join(columns)}."] if columns else []


def header_key(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell.lower())


class Line(NamedTuple):
    number: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_grid(path: Path, is_known: Callable[[str], bool]) -> list[Line]:
    """The lines that are not empty, cut in the way that leaves a known cell in most of them.

    Commas, semicolons and tabs are tried; in a `.txt` file also spaces: all of them, the first and the last.
    """
    text = read_text(path)
    ways: list[Callable[[], Iterable[tuple[int, list[str]]]]] = [
        partial(_records, text, delimiter, path) for delimiter in "\t;,"
    ]
    if path.suffix.lower() not in (".csv", ".tsv"):
        cuts: tuple[Callable[[str], list[str]], ...] = (
            str.split,
            lambda line: line.split(maxsplit=1),
            lambda line: line.rsplit(maxsplit=1),
        )
        ways += [partial(_cut_lines, text, cut) for cut in cuts]

    def merit(way: Callable[[], Iterable[tuple[int, list[str]]]]) -> tuple[int, int]:
        top: list[list[str]] = []
        with suppress(UserError):  # Under the wrong delimiter, quotes need not pair up.
            top.extend(cells for _, cells in islice(way(), _SAMPLED_ROWS))
        widths = Counter(len(cells) for cells in top if len(cells) > 1)
        return sum(any(map(is_known, cells)) for cells in top), max(widths.values(), default=0)

    return [Line(*record) for record in max(ways, key=merit)()]


def _cut_lines(text: str, cut: Callable[[str], list[str]]) -> Iterable[tuple[int, list[str]]]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return ((number, cut(line)) for number, line in lines if line and line[0] != "#")


def no_formula(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
        else text
    )
