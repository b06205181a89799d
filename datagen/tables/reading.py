"""Any table as lines of text cells: CSV, TSV, spaced text, workbooks, JSON or YAML records, and Parquet."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from datagen.common.errors import UserError
from datagen.files.digests import read_at_most
from datagen.files.text import DOCUMENTS, MAX_BYTES, read_document, read_text
from datagen.tables.json_records import records_in
from datagen.tables.words import header_key
from datagen.tables.workbooks import WORKBOOKS, sheets_in

JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".parquet", *WORKBOOKS, *JSON_LINES)
_TITLE_ROWS = 20
_SAMPLED_ROWS, _SAMPLED_CELLS = 200, 200_000


class Line(NamedTuple):
    number: int
    """From 1. A header that no line holds, such as Parquet's, has 0."""
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def is_wide(self) -> bool:
        return sum(map(bool, self.cells)) > 1


@dataclass(frozen=True, eq=False)
class Column:
    at: int
    heading: str
    cells: list[str]

    @cached_property
    def key(self) -> str:
        return header_key(self.heading)

    @property
    def name(self) -> str:
        """What a message calls it."""
        return self.heading or f"number {self.at + 1}"

    @property
    def setting(self) -> str:
        """What a setting calls it."""
        return self.heading or str(self.at + 1)

    @cached_property
    def counts(self) -> Counter[str]:
        """Of the cells that are filled."""
        return Counter(filter(None, self.cells))

    @cached_property
    def values(self) -> set[str]:
        return set(self.counts)


@dataclass(frozen=True)
class Table:
    path: Path
    header: Line
    """Without cells, where there is none."""
    body: list[Line]
    sheet: str = ""
    """Its name, in a workbook that has several."""

    @cached_property
    def columns(self) -> list[Column]:
        by_column = zip_longest(*(line.cells for line in (self.header, *self.body)), fillvalue="")
        return [Column(at, heading, cells) for at, (heading, *cells) in enumerate(by_column)]

    @cached_property
    def by_key(self) -> dict[str, Column]:
        """A column without a heading goes by its number."""
        return {column.key or column.setting: column for column in reversed(self.columns)}

    def where(self, row: int, column: Column | None = None) -> str:
        place = f"{self.path}, {self.sheet + ', ' if self.sheet else ''}line {self.body[row].number}"
        return f"{place}, column {column.name!r}" if column else place

    def check_width(self) -> None:
        """A line that is longer than the header has been cut inside a cell."""
        width = len(self.header.cells)
        for line in self.body:
            if width and any(line.cells[width:]):
                problem = f"{len(line.cells)} cells under {width} columns"
                raise UserError(
                    f"{self.path}, line {line.number}: {problem}. Quote cells that hold a separator."
                )

    def check_distinct(self, names: Sequence[str]) -> None:
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                problem = f"duplicate column {name!r}"
                raise UserError(f"{self.path}, line {self.header.number}: {problem}. Remove or rename one.")


def unread_note(path: Path, columns: Sequence[str]) -> list[str]:
    return [f"Columns of {path.name} that are not read: {', '.join(columns)}."] if columns else []


def with_header(
    path: Path,
    lines: list[Line],
    is_heading: Callable[[str], bool],
    is_entry: Callable[[Line], bool] = lambda _: False,
) -> Table:
    """The header is the line above the first entry with the most known headings. A title may stand above it."""
    if lines and lines[0].number == 0:
        return Table(path, lines[0], lines[1:])
    above = list(takewhile(lambda line: not is_entry(line), lines[:_TITLE_ROWS]))
    header = max(
        above, key=lambda line: (line.is_wide, sum(map(is_heading, line.cells))), default=Line(0, [])
    )
    return Table(path, header, [line for line in lines if line.number > header.number])


def read_lines(path: Path, is_known: Callable[[str], int]) -> list[Line]:
    """The lines that are not empty. Text is cut in the way that leaves a known cell in most of them.

    `is_known` may give a cell more weight than 1.
    """
    sheets = read_sheets(path, is_known)
    if len(sheets) > 1:
        raise UserError(
            f"{path} has {len(sheets)} sheets ({', '.join(sheets)}). Save the right one on its own."
        )
    return next(iter(sheets.values()), [])


def read_sheets(path: Path, is_known: Callable[[str], int]) -> dict[str, list[Line]]:
    """As `read_lines`, for each sheet by its name. Any file but a workbook of several has one, without a name."""
    if path.suffix.lower() not in WORKBOOKS:
        return {"": _lines(path, is_known)}
    sheets = {
        name: lines
        for name, rows in sheets_in(path).items()
        if (lines := [Line(number, cells) for number, cells in enumerate(rows, 1) if any(cells)])
    }
    return {"": sheets.popitem()[1]} if len(sheets) == 1 else sheets


def _lines(path: Path, is_known: Callable[[str], int]) -> list[Line]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _of_records(_parquet_records(path))
    if suffix in JSON_LINES:
        return _of_records(list(_json_lines(path)))
    if suffix in DOCUMENTS:
        return _of_records(list(enumerate(records_in(read_document(path), path.stem), 1)))
    text = read_text(path)
    ways = [partial(_delimited, text, delimiter, path) for delimiter in "\t;,"]
    if suffix not in (".csv", ".tsv"):
        ways += [partial(_spaced, text, cut) for cut in (str.split, _at_first_space, _at_last_space)]
    return list(max(ways, key=lambda way: _merit(way(), is_known))())


def _merit(lines: Iterator[Line], is_known: Callable[[str], int]) -> tuple[int, int]:
    """How many lines have a known cell, and how many of those share a width."""
    top: list[Line] = []
    with suppress(UserError):  # Under the wrong delimiter, quotes need not pair up.
        for line in islice(lines, _SAMPLED_ROWS):
            top.append(line)
            if len(top) * len(line.cells) > _SAMPLED_CELLS:
                break
    known = [line for line in top if any(map(is_known, line.cells))]
    widths = Counter(len(line.cells) for line in known or top if len(line.cells) > 1)
    return sum(max(map(is_known, line.cells)) for line in known), max(widths.values(), default=0)


def _delimited(text: str, delimiter: str, path: Path) -> Iterator[Line]:
    # Only an open quote can take the extra empty line at the end into a cell.
    lines = [*io.StringIO(text), "\n"]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells and reader.line_num == len(lines):
                raise csv.Error("the file ends inside a cell")
            if any(stripped := list(map(str.strip, cells))):
                yield Line(number, stripped)
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: {error}. Look for an unclosed quote.") from None


def _spaced(text: str, cut: Callable[[str], list[str]]) -> Iterator[Line]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return (Line(number, cut(line)) for number, line in lines if line and line[0] != "#")


def _at_first_space(line: str) -> list[str]:
    return line.split(maxsplit=1)


def _at_last_space(line: str) -> list[str]:
    return line.rsplit(maxsplit=1)


_Records = list[tuple[int, Mapping[str, Any]]]


def _of_records(records: _Records) -> list[Line]:
    headings = list(dict.fromkeys(key for _, record in records for key in record))
    body = [Line(number, [_as_text(record.get(key)) for key in headings]) for number, record in records]
    return [Line(0, headings), *body] if body else []


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(list(map(str, value)), ensure_ascii=False)
    return str(value).strip() if isinstance(value, str | int | float) else ""


def _parquet_records(path: Path) -> _Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    data = read_at_most(path, MAX_BYTES, "Check that it is the right file.")
    try:
        return list(enumerate(pq.ParquetFile(pa.BufferReader(data)).read().to_pylist(), 1))
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is no Parquet file ({error}). Save it again.") from None


def _json_lines(path: Path) -> Iterable[tuple[int, Mapping[str, Any]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        record = None
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
        if not isinstance(record, dict):
            fix = 'Write one on each line, as in {"file": "1.jpg", "label": "cat"}.'
            raise UserError(f"{path}, line {number}: this is no JSON object. {fix}")
        yield number, record
