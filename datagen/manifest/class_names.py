"""What a folder's classes are called, from their own names and from a file such as `classes.txt` or `words.txt`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.listing import printable
from datagen.files.matching import Classes, is_number, number_shift
from datagen.files.names import display_name, own_number
from datagen.files.text import DOCUMENTS, read_document
from datagen.files.wordnet import english_names, is_wordnet_id, synonyms
from datagen.tables.class_lists import read_classes
from datagen.tables.reading import read_lines

_NAMES_FILE = re.compile(r"class|name|label|words|synset|categor|map|wnid", re.IGNORECASE)
_SUFFIXES = (".txt", ".csv", ".tsv", ".names", *DOCUMENTS)


@dataclass(frozen=True)
class ClassNames:
    """Each list is in the classes' order."""

    labels: list[str]
    """As the data spells them."""
    names: list[str]
    aliases: dict[str, list[str]] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    read: list[Path] = field(default_factory=list)
    """The files that gave the names or the numbers."""


def name_classes(labels: Sequence[str], files: Sequence[Path], numbers: Mapping[str, int]) -> ClassNames:
    """`labels` are folders' names or a table's cells, and `numbers` those that a table gave them."""
    plain = [display_name(printable(label)) for label in labels]
    files = [file for file in files if _NAMES_FILE.search(file.name) and file.suffix.lower() in _SUFFIXES]
    given, naming = _given_names(plain, files)
    shown = {
        id_: display_name(name.partition(",")[0] if is_wordnet_id(id_) else name)
        for id_, name in given.items()
    }
    names = english_names(plain, shown)
    aliases = {
        name: _aliases(name, label, id_, given.get(id_, ""))
        for name, id_, label in zip(names, plain, labels, strict=True)
    }
    label_numbers = [
        numbers.get(label, int(label) if is_number(label) else own_number(label)) for label in labels
    ]
    numbered, numbering = _numbers(Classes(names, aliases), label_numbers, files)
    return ClassNames(list(labels), names, aliases, numbered, naming + numbering)


def _aliases(name: str, label: str, id_: str, given: str) -> list[str]:
    return sorted({printable(label), given, synonyms(id_) if is_wordnet_id(id_) else ""} - {name, ""})


def _given_names(ids: Sequence[str], files: Sequence[Path]) -> tuple[dict[str, str], list[Path]]:
    """Where the classes are only numbers or WordNet ids: their names in the first file that has them, and that."""
    for file in files if all(map(_is_id, ids)) else ():
        if given := _names_of_ids(file, ids):
            return given, [file]
    return {}, []


def _numbers(
    classes: Classes, numbers: Sequence[int | None], files: Sequence[Path]
) -> tuple[dict[str, int], list[Path]]:
    """The classes' `numbers`, if each has one; or else their places in the first file that lists all, and that."""
    numbered = {
        name: number for name, number in zip(classes.names, numbers, strict=True) if number is not None
    }
    if len(set(numbered.values())) == len(classes.names):
        return numbered, []
    for file in files:
        if positions := _positions(file, classes):
            return positions, [file]
    return {}, []


def _names_of_ids(file: Path, ids: Sequence[str]) -> dict[str, str]:
    """Empty unless the file names each of `ids`, beside the id or by its place in a list."""
    pairs = _names_beside_ids(file)
    if not all(map(is_number, ids)):
        return {id_: pairs[id_] for id_ in ids if id_ in pairs}
    wanted = list(map(int, ids))
    if by_number := {int(key): name for key, name in pairs.items() if is_number(key)}:
        shift = number_shift(file, wanted, wanted, by_number)
    else:
        by_number, shift = _names_by_place(file, wanted), 0
    return {id_: by_number[int(id_) + shift] for id_ in ids} if by_number else {}


def _names_beside_ids(file: Path) -> dict[str, str]:
    pairs, joint = {}, " " if file.suffix.lower() in (".txt", ".names") else ", "
    for cells in _rows(file):
        keys = [cell for cell in (cells[0], cells[-1]) if _is_id(cell)]
        if keys and (name := joint.join(cell for cell in cells if cell and not _is_id(cell))):
            pairs[str(int(keys[0])) if is_number(keys[0]) else keys[0]] = name
    return pairs


def _rows(file: Path) -> list[list[str]]:
    if file.suffix.lower() not in DOCUMENTS:
        return [line.cells for line in read_lines(file, _is_id)]
    content = read_document(file)
    items = content.items() if isinstance(content, dict) else ()
    return [[key, str(value)] for key, value in items if isinstance(value, str | int)]


def _names_by_place(file: Path, wanted: Sequence[int]) -> dict[int, str]:
    """A list that is longer than the classes could start at 0 or at 1."""
    if len(listed := _listed(file)) < len(wanted):
        return {}
    first = [n for n in (0, 1) if n <= min(wanted) and max(wanted) < n + len(listed)]
    if len(first) != 1:
        problem = f"its {len(listed)} names do not settle whether the classes count from 0 or from 1"
        raise UserError(f"{file}: {problem}. Put each class's number before its name.")
    return dict(enumerate(listed, first[0]))


def _is_id(cell: str) -> bool:
    return is_number(cell) or is_wordnet_id(cell)


def _listed(file: Path) -> list[str]:
    with suppress(UserError):  # It is then among the files that are not read.
        return read_classes(file)
    return []


def _positions(file: Path, classes: Classes) -> dict[str, int]:
    """Empty unless the file lists every class."""
    listed = _listed(file)
    with suppress(UserError):
        owners = {key: name for name, key in classes.match(file, listed).items()}
        if len(owners) == len(classes.names):
            return {owners.get(key, key): position for position, key in enumerate(listed)}
    return {}
