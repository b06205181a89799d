"""A table in a terminal. One that is too wide is printed in parts, one below the other."""

import io
import textwrap
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from orchestrator.report.content.blocks import TextTable

WIDTH = 100
"""Of output that goes to no terminal, and of a streamed row."""
_NARROWEST_HEADING = 9
_GAP = 2


def as_text(content: TextTable) -> str:
    print_table(content, text := io.StringIO())
    return text.getvalue().strip("\n")


def print_table(content: TextTable, file: TextIO | None = None) -> None:
    console = Console(file=file, force_jupyter=False, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = WIDTH
    columns = [
        [_heading(heading, cells), *cells]
        for heading, *cells in zip(content.header, *content.rows, strict=True)
    ]
    widths = [
        _GAP + max(cell_len(line) for cell in column for line in cell.split("\n")) for column in columns
    ]
    console.print(f"\n{content.title}", soft_wrap=True)
    for part in content.parts(widths, console.width):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
        for at in part:
            table.add_column(Text(columns[at][0]), justify="right" if at else "left", overflow="fold")
        for row in content.rows:
            table.add_row(*(Text(str(row[at])) for at in part))
        console.print()
        console.print(table)
    if content.notes:
        console.print("\n" + "\n".join(content.notes), soft_wrap=True)


def _heading(heading: str, cells: list[str]) -> str:
    return textwrap.fill(heading, max(_NARROWEST_HEADING, *map(len, cells)), break_long_words=False)
