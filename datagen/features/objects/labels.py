"""The table `objects.labels`: a row for each object that a user has labelled, and a column for each view."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from datagen.common.errors import UserError
from datagen.features.objects.spec import UNITS, LabelledObject, check_words
from datagen.files.digests import read_at_most
from datagen.files.images import decode
from datagen.tables.rows import Row, read_rows

PLACE = ("file", "x", "y")
MOST_ROWS = 1024
_MOST_BYTES = 512 * 2**20

Words = dict[str, tuple[str, ...]]


def read_labels(path: Path, words: Mapping[str, tuple[str, ...]]) -> tuple[tuple[LabelledObject, ...], Words]:
    """The labelled objects, and by view the `words` followed by the table's other concepts."""
    rows = read_rows(path, PLACE)
    if len(rows) > MOST_ROWS:
        raise UserError(f"{path} has {len(rows):,} rows. Keep at most {MOST_ROWS:,}.")
    size_of, named = cache(_size_of), {view: list(view_words) for view, view_words in words.items()}
    labelled = []
    for row in rows:
        where = f"{path}, line {row.line}"
        if row.unnamed:
            raise UserError(
                f"{where}: {row.unnamed[0]!r} has no header. Head its column with the name of a view."
            )
        concepts = {view: _known(named.setdefault(view, []), cell) for view, cell in _labels_of(row).items()}
        if concepts:
            file = _image_of(row, path.absolute().parent)
            size = size_of(file, where)
            x, y = (
                _pixel(row, axis, side, where) * UNITS / max(size)
                for axis, side in zip("xy", size, strict=True)
            )
            labelled.append(LabelledObject(line=row.line, file=file.as_posix(), x=x, y=y, concepts=concepts))
    _check_agreement(path, labelled)
    if not labelled:
        raise UserError(
            f"{path} labels no object. Write a concept in a view's column, such as `cube` under `shape`."
        )
    try:
        check_words(found := {view: tuple(view_words) for view, view_words in named.items()})
    except ValueError as error:
        raise UserError(
            f"{path}: {error}. Every column but file, x and y is a view, so remove any other."
        ) from None
    return tuple(labelled), found


def _check_agreement(path: Path, labelled: Sequence[LabelledObject]) -> None:
    firsts: dict[tuple[str, float, float, str], LabelledObject] = {}
    for each in labelled:
        for view, concept in each.concepts.items():
            if (first := firsts.setdefault((each.file, each.x, each.y, view), each)).concepts[
                view
            ] != concept:
                raise UserError(
                    f"{path}: lines {first.line} and {each.line} give one place different concepts. Keep one."
                )


def _image_of(row: Row, folder: Path) -> Path:
    """Links are not followed, because a data set knows its images by the names that they have in it."""
    written = Path(_as_text(row.cells["file"]).replace("\\", "/")).expanduser()
    return Path(os.path.normpath(folder / written))


def _labels_of(row: Row) -> dict[str, str]:
    """A concept that is still called by its number, such as `look_3`, is no label."""
    cells = {"_".join(view.split()): _as_text(cell) for view, cell in row.cells.items() if view not in PLACE}
    return {view: cell for view, cell in cells.items() if not re.fullmatch(r"|unknown|[a-z]\w*_\d+", cell)}


def _as_text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from reading a formula."""
    return re.sub(r"^'(?=[=+@-])", "", cell)


def _known(words: list[str], cell: str) -> str:
    """The word that differs from the cell in case alone. Without one, the cell is added to `words`."""
    if cell.casefold() not in (folded := [word.casefold() for word in words]):
        words.append(cell)
        return cell
    return words[folded.index(cell.casefold())]


def _size_of(file: Path, where: str) -> tuple[int, int]:
    if not file.is_file():
        raise UserError(f"{where}: there is no image {file}. Write `file` as a path from the table's folder.")
    return decode(read_at_most(file, _MOST_BYTES, "Scale it down."), file).size


def _pixel(row: Row, axis: str, side: int, where: str) -> float:
    try:
        value = float(row.cells[axis].replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= side:
        raise UserError(
            f"{where}: `{axis}` is {row.cells[axis]!r}. Give a pixel of the object, from 0 to {side}."
        )
    return value
