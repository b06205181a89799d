"""Tables whose columns have fixed names, such as KANDY's annotations."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.tables.reading import read_lines, with_header


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    """Lower-case header to stripped text. Cells that a short row leaves out are empty."""
    headers: tuple[str, ...] = ()
    """The table's headers as they are written."""
    unnamed: tuple[str, ...] = ()
    """The text in columns without a header, but for the first, where programs put a row's number."""


def read_rows(path: str | Path, required: Iterable[str]) -> list[Row]:
    path, wanted = Path(path), [name.lower() for name in required]

    def is_wanted(cell: str) -> bool:
        return cell.lower() in wanted

    if not (lines := read_lines(path, is_wanted)):
        raise UserError(f"{path} is empty. It needs a header row with: {', '.join(wanted) or 'its columns'}.")
    table = with_header(path, lines, is_wanted)
    names = [cell.lower() for cell in table.header.cells]
    for name in wanted:
        if name not in names:
            hint = suggest(name, filter(None, names))
            raise UserError(f"{path}, line {table.header.number}: the header needs a column {name!r}. {hint}")
    table.check_distinct(names)
    table.check_width()
    return [_row(line.number, names, line.cells, tuple(table.header.cells)) for line in table.body]


def _row(number: int, names: list[str], cells: list[str], headers: tuple[str, ...]) -> Row:
    pairs = list(zip(names, cells + [""] * len(names), strict=False))
    unnamed = tuple(cell for name, cell in pairs[1:] if cell and not name)
    return Row(number, {name: cell for name, cell in pairs if name}, headers, unnamed)
