"""Files that list classes."""

from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.files.names import name_key
from datagen.files.tables import read_table
from datagen.files.text import DOCUMENTS, is_text, read_document, read_text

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
    elif suffix in (".csv", ".tsv"):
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
    headers = ("class", "name", "classes", "class name", "class_name", "label")
    lines = listed_lines(path)
    if lines and not any(mark in line for line in lines for mark in ",;\t"):
        names = [line.strip('"') for line in lines]
        return names[1:] if names[0].lower() in headers else names
    rows = read_table(path, ())
    column = next((name for name in headers if rows and name in rows[0].cells), "class")
    # A table of concepts repeats each class.
    return list(dict.fromkeys(row.cells[column] for row in read_table(path, (column,))))
