"""Files that list classes, and files that give each class its concepts."""

import csv
import io
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from datagen.errors import UserError, suggest
from datagen.files.names import name_key
from datagen.files.text import read_json, read_table, read_text, read_yaml
from datagen.storage.folder import Folder

ORIGIN = "_origin"
"""The key, or the column of a table, that records who made the lists."""

_YAML = (".yaml", ".yml")
_TABLES = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class ConceptLists:
    """The concepts of each class."""

    by_class: dict[str, list[str]]
    origin: str
    """A sentence for tables, such as "Concepts: model-labelled by X." """


def read_concepts(path: str | Path, classes: Sequence[str]) -> ConceptLists:
    """The file's concepts for exactly `classes`, unfiltered and case-sensitive. Other classes are ignored."""
    path = Path(path).expanduser()
    entries = _read_rows(path) if check_format(path) in _TABLES else _read_document(path)
    if not isinstance(entries, dict):
        raise UserError(f'{path} must map classes to their concepts, as in {{"apple": ["a stem", "fruit"]}}.')
    origin = entries.pop(ORIGIN, None) or f"Concepts: from {path.name}."
    if not _is_text(origin):
        raise UserError(f"{path}: {ORIGIN!r} must be a sentence. Quote it, or remove it.")
    matches = _match(path, classes, list(entries))
    return ConceptLists({name: _concepts(path, key, entries[key]) for name, key in matches.items()}, origin)


def write_concepts(path: str | Path, lists: ConceptLists) -> None:
    """Write `lists` with their origin, one concept a line, in the format that the suffix names."""
    path = Path(path).expanduser()
    suffix = check_format(path)
    content = {ORIGIN: lists.origin, **lists.by_class}
    if suffix in _TABLES:
        text = _table(lists, _TABLES[suffix])
    elif suffix in _YAML:
        text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000)
    else:
        text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    try:
        Folder(path.parent).write(path.name, text.encode())
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error}). Check the path and its permissions.") from error


def check_format(path: Path) -> str:
    """The suffix in lower case, if it is one that a concept file can have."""
    if (suffix := path.suffix.lower()) not in (".json", *_YAML, *_TABLES):
        raise UserError(f"{path}: the name of a concept file ends in .json, .yaml, .csv or .tsv.")
    return suffix


def read_classes(path: str | Path) -> list[str]:
    """The names in a text file (one a line), in JSON, YAML or a table, or of a folder's subfolders."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir():
        names: Any = _subfolders(path)
    elif suffix in (".json", *_YAML):
        names = _listed(_read_document(path))
    elif suffix in _TABLES:
        names = _class_column(path)
    else:
        names = _lines(path)
    if not isinstance(names, list) or not all(map(_is_text, names)):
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


def _is_text(value: object) -> bool:
    """JSON can spell half of a surrogate pair, which no tokenizer or file takes."""
    return isinstance(value, str) and not any("\ud800" <= letter <= "\udfff" for letter in value)


def _read_document(path: Path) -> Any:
    return read_yaml(path, strings=True).data if path.suffix.lower() in _YAML else read_json(path)


def _read_rows(path: Path) -> dict[str, Any]:
    """A table with a row for each pair of class and concept."""
    entries: dict[str, Any] = {}
    for row in read_table(path, ("class", "concept")):
        name, concept = row.cells["class"], row.cells["concept"]
        if not name or name == ORIGIN:
            raise UserError(f"{path}, line {row.line}: the class is missing. Give it on every row.")
        entries.setdefault(name, []).append(concept)
        if row.cells.get(ORIGIN):
            entries[ORIGIN] = row.cells[ORIGIN]
    return entries


def _table(lists: ConceptLists, delimiter: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(("class", "concept", ORIGIN))
    # Every row has the origin, so that it outlives the deletion of any.
    for name, concepts in lists.by_class.items():
        writer.writerows((name, concept, lists.origin) for concept in concepts)
    return text.getvalue()


def _match(path: Path, classes: Sequence[str], keys: list[str]) -> dict[str, str]:
    """The key that stands for each class. A key that spells a class exactly stands for no other."""
    alike: dict[str, list[str]] = {}
    for key in keys:
        alike.setdefault(name_key(key), []).append(key)
    exact = set(classes)
    owners: dict[str, str] = {}
    missing = []
    for name in dict.fromkeys(classes):
        found = [key for key in alike.get(name_key(name), ()) if key == name or key not in exact]
        if not found:
            missing.append(name)
        elif len(found) > 1:
            raise UserError(f"{path}: {found[0]!r} and {found[1]!r} both match the class {name!r}. Keep one.")
        elif owners.setdefault(found[0], name) != name:
            raise UserError(
                f"{path}: {found[0]!r} matches both the classes {owners[found[0]]!r} and {name!r}. "
                "Give each an entry under its exact name."
            )
    if missing:
        others = ", ".join(map(repr, missing[1:6])) + (f" and {len(missing) - 6} more" if missing[6:] else "")
        hint = suggest(missing[0], [key for key in keys if key not in owners])
        raise UserError(
            f"{path} lacks the class {missing[0]!r}{f' (also {others})' if others else ''}. "
            f"Add it with its concepts.{f' {hint}' if hint.startswith('Did') else ''}"
        )
    return {name: key for key, name in owners.items()}


def _concepts(path: Path, name: str, value: Any) -> list[str]:
    value = value or []
    if not isinstance(value, list) or not all(map(_is_text, value)):
        raise UserError(f'{path}: the class {name!r} needs a list of texts, as in ["a stem", "fruit"].')
    if not (concepts := list(dict.fromkeys(filter(None, map(_tidy, value))))):
        raise UserError(f"{path}: the class {name!r} has no concept. Give it at least one.")
    return concepts


def _tidy(text: str) -> str:
    """Two concepts that look the same are one: accents composed, any run of space one blank, and no NUL."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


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


def _lines(path: Path) -> list[str]:
    """The lines, without comments, and without their numbers if they are counted as in CUB's list."""
    lines = [text for line in read_text(path).split("\n") if (text := line.strip()) and text[0] != "#"]
    parts = [line.split(maxsplit=1) for line in lines]
    for first in (0, 1):
        if len(parts) > 1 and all(p[1:] and p[0] == str(n) for n, p in enumerate(parts, first)):
            return [name for _, name in parts]
    return lines


def _class_column(path: Path) -> list[str]:
    headers = ("class", "name", "classes", "class name", "class_name", "label")
    lines = _lines(path)
    if lines and not any(mark in line for line in lines for mark in ",;\t"):
        names = [line.strip('"') for line in lines]
        return names[1:] if names[0].lower() in headers else names
    rows = read_table(path, ())
    column = next((name for name in headers if rows and name in rows[0].cells), "class")
    # A table of concepts repeats each class.
    return list(dict.fromkeys(row.cells[column] for row in read_table(path, (column,))))
