"""Lists that name no image: of another table's rows, as Derm7pt's splits, or of folders, as SUN397's classes."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import split_of
from datagen.files.matching import is_number
from datagen.manifest.lists.listings import Listing
from datagen.protocol.source import Split
from datagen.tables.images import Parts, parts_of
from datagen.tables.reading import Line, Table, read_lines, read_sheets
from datagen.tables.roles import Roles

_OF_ROWS = re.compile(r"index|indices|idx|\brows?\b", re.IGNORECASE)
_OF_CLASSES = re.compile(r"class|categor", re.IGNORECASE)


def row_numbers(path: Path) -> tuple[int, ...]:
    """Empty unless the file is named after a split, and holds only numbers that it calls indexes or rows."""
    if not split_of(path.stem):
        return ()
    cells = [line.cells[-1] for lines in read_sheets(path, is_number).values() for line in lines]
    heading = cells.pop(0) if cells and not is_number(cells[0]) else ""
    are_rows = _OF_ROWS.search(f"{path.stem.replace('_', ' ')} {heading}") and all(map(is_number, cells))
    return tuple(map(int, cells)) if are_rows else ()


def with_listed_rows(listings: list[Listing], lists: Mapping[Path, Sequence[int]]) -> list[Listing]:
    """The one table that `lists` number gets their splits."""
    first = next(iter(lists))
    fitting = [each for each in listings if each.path.parent == first.parent] or listings
    if len(fitting) != 1:
        raise UserError(
            f"{first} lists rows by number, and {len(fitting)} tables name the images. "
            "Name the lists and their one table in `data.tables`; or leave the lists out there."
        )
    splits = _splits_of_rows(fitting[0], lists)
    return [replace(each, row_splits=splits) if each is fitting[0] else each for each in listings]


def _splits_of_rows(listing: Listing, lists: Mapping[Path, Sequence[int]]) -> list[Split | None]:
    every, rows = [number for numbers in lists.values() for number in numbers], len(listing.images)
    starts = [start for start in (0, 1) if start <= min(every) and max(every) < start + rows]
    if len(starts) != 1:
        raise UserError(
            f"{next(iter(lists))}: the numbers, {min(every)} to {max(every)}, do not settle whether they count the "
            f"{rows:,} rows of {listing.path.name} from 0 or from 1. Give that table a column `split`."
        )
    splits: list[Split | None] = [None] * rows
    for path, numbers in lists.items():
        for number in numbers:
            if (other := splits[number - starts[0]]) not in (None, split_of(path.stem)):
                raise UserError(f"{path}: row {number} is also listed for {other}. Keep it in one list.")
            splits[number - starts[0]] = split_of(path.stem)
    return splits


def nested_classes(path: Path, images: Sequence[str]) -> list[Roles]:
    """A list of classes such as `/p/pier/wooden`, as the table that gives each image its class."""
    lines: list[Line] = []
    if _OF_CLASSES.search(path.stem):
        with suppress(UserError):  # It is then among the files that are not read.
            lines = read_lines(path, lambda cell: "/" in cell)
    listed = {parts_of(line.at(0)): line.number for line in lines if len(parts_of(line.at(0))) > 1}
    rows = [
        Line(listed[folder], [image, _class_name(folder)])
        for image in (images if listed else ())
        if (folder := _listed_folder(image, listed))
    ]
    if not rows:
        return []
    table = Table(path, Line(0, ["folder's images", "folder"]), rows)
    return [Roles(table, table.columns[0], label=table.columns[1:])]


def _listed_folder(image: str, listed: dict[Parts, int]) -> Parts | None:
    folders = parts_of(image)[:-1]
    spans = (folders[start:end] for end in range(len(folders), 1, -1) for start in range(end - 1))
    return next((span for span in spans if span in listed), None)


def _class_name(folder: Parts) -> str:
    """Without the letter that it is filed under."""
    return " ".join(folder[1:] if len(folder[0]) == 1 else folder)
