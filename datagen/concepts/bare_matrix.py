"""A matrix of numbers whose rows and columns are named in two lists beside it, as in Animals with Attributes."""

from collections.abc import Sequence
from pathlib import Path

from datagen.common.errors import UserError
from datagen.concepts.entries import Entries
from datagen.files.matching import Classes
from datagen.files.names import counted
from datagen.tables.class_lists import listed_lines
from datagen.tables.reading import Line, read_lines
from datagen.tables.words import is_flag, is_numeric, value_of


def is_matrix(lines: Sequence[Line]) -> bool:
    cells = [cell for line in lines for cell in line.cells]
    return len(cells) > len(lines) > 1 and all(map(is_numeric, cells))


def find_matrix(folder: Path, threshold: float | None) -> Path:
    """Among a folder's text files, the matrix of 0 and 1; or with a threshold, that of other numbers."""
    found = []
    for path in _text_files(folder):
        if is_matrix(lines := read_lines(path, is_numeric)):
            found.append((path, all(is_flag(cell) for line in lines for cell in line.cells)))
    fitting = [path for path, is_binary in found if is_binary == (threshold is None) or len(found) == 1]
    if len(fitting) != 1:
        raise UserError(f"{folder} holds {len(fitting)} matrices of concepts. Give --concepts one file.")
    return fitting[0]


def read_bare_matrix(entries: Entries, lines: Sequence[Line], classes: Classes) -> None:
    path, width = entries.path, len(lines[0].cells)
    for line in lines:
        if len(line.cells) != width:
            raise UserError(
                f"{path}, line {line.number}: {len(line.cells)} numbers, not {width}. Fix the row."
            )
    of_classes, of_concepts = _lists_beside(path, classes)
    names = _the_list(path, of_classes, len(lines), "classes")
    concepts = _the_list(path, of_concepts, width, "concepts")
    for name, line in zip(names, lines, strict=True):
        pairs, where = zip(concepts, line.cells, strict=True), f"{path}, line {line.number}"
        present = [concept for concept, cell in pairs if entries.is_present(cell, where)]
        entries.own(name, line.number).extend(present)
    missing = [names[at] for at, line in enumerate(lines) if -1 in map(value_of, line.cells)]
    entries.skipped += counted(f"Classes in {path.name} with a missing value (-1), taken as absent", missing)


def _text_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".txt", ".names"))


_Lists = dict[Path, list[str]]


def _lists_beside(path: Path, classes: Classes) -> tuple[_Lists, _Lists]:
    """Those of classes, and those of other names."""
    of_classes: _Lists = {}
    others: _Lists = {}
    for file in _text_files(path.parent):
        names = listed_lines(file)
        if file != path and not all(is_numeric(name.split()[0]) for name in names):
            are_classes = 2 * sum(map(classes.may_be, names)) >= len(classes.names)
            (of_classes if are_classes else others)[file] = names
    return of_classes, others


def _the_list(path: Path, lists: _Lists, count: int, what: str) -> list[str]:
    fitting = {file: names for file, names in lists.items() if len(names) == count}
    if len({tuple(names) for names in fitting.values()}) != 1:
        found = " and ".join(file.name for file in fitting) or "no file"
        raise UserError(
            f"{path} needs one text file beside it that lists its {count} {what}, and {found} would fit. "
            "Keep one such list there, or give the matrix a header row and a column of classes."
        )
    return next(iter(fitting.values()))
