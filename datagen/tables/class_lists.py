"""Files that list classes."""

from pathlib import Path
from typing import Any

from datagen.common.errors import UserError, suggest
from datagen.files.names import name_key
from datagen.files.text import DOCUMENTS, is_text, read_document, read_text
from datagen.tables.reading import JSON_LINES, read_lines, with_header
from datagen.tables.words import CLASS_HEADERS, header_key

ORIGIN = "_origin"
"""In a file of concepts: the key, or the column of a table, that records who made the lists."""


def read_classes(path: str | Path) -> list[str]:
    """The names in a text file (one a line), in JSON, YAML or a table, or of a folder's subfolders."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir():
        names: Any = _subfolders(path)
    elif suffix in DOCUMENTS:
        names = _listed(read_document(path))
    elif suffix in (".csv", ".tsv", ".parquet", *JSON_LINES):
        names = _class_column(path)
    else:
        names = listed_lines(path)
    if not isinstance(names, list) or not all(map(is_text, names)):
        raise UserError(f'{path} must hold a list of class names, as in ["apple", "bear"].')
    names = [name.strip() for name in names if name.strip()]
    if not names:
        raise UserError(f"{path} has no classes. Give one name a line, or a folder with a folder per class.")
    seen: dict[str, str] = {}
    for name in names:
        if first := seen.get(name_key(name)):
            raise UserError(f"{path} has one class twice, as {first!r} and {name!r}. Remove or rename one.")
        seen[name_key(name)] = name
    return names


def _subfolders(folder: Path) -> list[str]:
    try:
        names = sorted(child.name for child in folder.iterdir() if child.is_dir())
    except OSError as error:
        raise UserError(f"{folder} cannot be read ({error}). Check its permissions.") from None
    names = [name for name in names if not name.startswith((".", "__"))]
    splits = {name.lower(): name for name in names}
    if "train" in splits and set(splits) <= {"train", "val", "valid", "validation", "test"}:
        return _subfolders(folder / splits["train"]) or names
    return names


def _listed(content: Any) -> Any:
    """A list as it is; of a map, its `classes`, its values if they are numbered names, or else its keys."""
    if not isinstance(content, dict):
        return content
    if list(content) == ["classes"]:
        return _listed(content["classes"])
    if all(key.isdecimal() and isinstance(value, str) for key, value in content.items()):
        return list(content.values())
    return [key for key in content if key != ORIGIN]


def listed_lines(path: Path) -> list[str]:
    """The lines, without comments, and without their numbers if they are counted as in CUB's list."""
    lines = [text for line in read_text(path).split("\n") if (text := line.strip()) and text[0] != "#"]
    parts = [line.split(maxsplit=1) for line in lines]
    for first in (0, 1):
        if len(parts) > 1 and all(p[1:] and p[0] == str(n) for n, p in enumerate(parts, first)):
            return [name for _, name in parts]
    return lines


def _class_column(path: Path) -> list[str]:
    def is_heading(cell: str) -> bool:
        return header_key(cell) in CLASS_HEADERS

    lines = read_lines(path, is_heading)
    if not any(line.is_wide for line in lines):
        names = [name for line in lines if (name := max(line.cells))[:1] != "#"]
        return names[1:] if names and (is_heading(names[0]) or lines[0].number == 0) else names
    table = with_header(path, lines, is_heading)
    table.check_width()
    if not (named := [column for column in table.columns if is_heading(column.heading)]):
        hint = suggest("class", table.header.cells)
        raise UserError(f"{path}, line {table.header.number}: the header needs a column 'class'. {hint}")
    likeliest = dict.fromkeys(("class", "name", *CLASS_HEADERS))
    column = min(named, key=lambda each: list(likeliest).index(each.key))
    return list(dict.fromkeys(column.cells))  # A table of concepts repeats each class.
