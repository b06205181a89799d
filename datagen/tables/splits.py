"""The split that a table gives each of its rows."""

import re
from collections import Counter
from collections.abc import Sequence

from datagen.common.errors import UserError
from datagen.files.listing import split_of
from datagen.protocol.source import SPLITS, Split
from datagen.tables.reading import Column, Table
from datagen.tables.settings import SplitWords, setting
from datagen.tables.words import parse_flag, plain_number

SPLIT_HEADERS = ("split", "set", "subset", "partition", "phase", "usage")
FLAG_HEADERS: dict[str, Split] = {
    **dict.fromkeys(("istrain", "istraining", "istrainingimage", "train"), "train"),
    **dict.fromkeys(("isval", "isvalid", "isvalidation"), "val"),
    **dict.fromkeys(("istest", "test"), "test"),
}
"""The split that a yes in such a column means."""


def is_split_word(cell: str) -> bool:
    return split_of(cell) is not None and not re.search(r"[/\\.]", cell)


def splits_in(table: Table, columns: Sequence[Column], words: SplitWords) -> list[Split | None]:
    """`columns` are one of splits, or any number of yes and no."""
    if columns[0].key in FLAG_HEADERS and not all(map(is_split_word, columns[0].values)):
        return [_flagged(table, columns, row) for row in range(len(table.body))]
    cells = [plain_number(cell).lower() for cell in columns[0].cells]
    meant = words.by_word() or _numbered(cells)
    splits = {cell: meant.get(cell) or split_of(cell) for cell in dict.fromkeys(cells)}
    for cell, split in splits.items():
        if split is None:
            raise _no_split(table, columns[0], cells.index(cell), Counter(cells))
    return [splits[cell] for cell in cells]


def _numbered(cells: Sequence[str]) -> dict[str, Split]:
    """0, 1 and 2 are the three splits, if 0 is the largest. Equal parts would rather be folds."""
    counts = Counter(cells)
    is_usual = counts.keys() == {"0", "1", "2"} and counts["0"] > max(counts["1"], counts["2"]) + 1
    return {str(number): split for number, split in enumerate(SPLITS)} if is_usual else {}


def _no_split(table: Table, column: Column, row: int, counts: Counter[str]) -> UserError:
    values = ", ".join(f"{value!r} ({count:,})" for value, count in counts.most_common(6))
    return UserError(
        f"{table.where(row)}: {column.cells[row]!r} is no split. The column {column.name!r} has {values}. "
        "Write train, val or test; or say which is which, with --set data.splits.train=VALUE and likewise "
        f"data.splits.val and data.splits.test; or leave the column out: --set {setting('unused', [column])}"
    )


def _flagged(table: Table, columns: Sequence[Column], row: int) -> Split | None:
    meant = [FLAG_HEADERS[column.key] for column in columns]
    chosen = [
        split
        for split, column in zip(meant, columns, strict=True)
        if parse_flag(column.cells[row], table.where(row, column))
    ]
    if len(set(chosen)) > 1:
        raise UserError(f"{table.where(row)}: the image is in {chosen[0]} and in {chosen[-1]}. Keep one.")
    left: list[Split] = [split for split in SPLITS if split not in (*meant, "val")]
    return next(iter(chosen or left), None)
