"""Files that give each class its concepts."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from datagen.common.errors import UserError, suggest
from datagen.concepts.aliases import check_entries_exist, nearest_entries, read_aliases
from datagen.concepts.bare_matrix import find_matrix
from datagen.concepts.entries import Entries
from datagen.concepts.tables import read_concept_table
from datagen.files.matching import Classes
from datagen.files.names import counted, tidy
from datagen.files.text import DOCUMENTS, YAML, is_text, read_document
from datagen.storage.folder import Folder
from datagen.tables.class_lists import ORIGIN
from datagen.tables.reading import SUFFIXES

_TABLES = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class ConceptLists:
    """The concepts of each class."""

    by_class: dict[str, list[str]]
    origin: str
    """A sentence for tables, such as "Concepts: model-labelled by X." """
    skipped: list[str] = field(default_factory=list, compare=False)
    """Sentences on what the files say beyond these lists."""


def read_concepts(
    files: str | Path | Sequence[str | Path],
    classes: Classes | Sequence[str],
    threshold: float | None = None,
    aliases: str | None = None,
) -> ConceptLists:
    """The union of the files' concepts for exactly `classes`, unfiltered and case-sensitive."""
    classes = classes if isinstance(classes, Classes) else Classes(classes)
    if aliases:
        classes = replace(classes, entries=read_aliases(Path(aliases).expanduser(), classes))
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, str | Path) else files)]
    read = [_read(path, classes, threshold) for path in dict.fromkeys(paths)]
    if aliases:
        check_entries_exist(
            Path(aliases), classes.entries, [key for entries in read for key in entries.by_key]
        )
    by_class: dict[str, list[str]] = {}
    skipped, unused = [], []
    for entries in read:
        matches = classes.match(entries.path, entries.by_key)
        for name, key in matches.items():
            by_class.setdefault(name, []).extend(_concepts(entries, key))
        unused += _unused_keys(entries, matches)
        skipped += _notes_on(entries, classes, matches, is_one_of_several=len(read) > 1)
    where = " and ".join(map(str, paths))
    _check_every_class(where, classes, by_class, unused)
    if threshold is not None and not any(entries.has_numbers for entries in read):
        raise UserError(f"`concepts.threshold` is set, and {where} has no numbers. Remove the key.")
    lists = {name: list(dict.fromkeys(by_class[name])) for name in classes.names}
    return ConceptLists(lists, _origin(read, threshold), skipped)


def _unused_keys(entries: Entries, matches: dict[str, str]) -> list[str]:
    used = set(matches.values())
    return [key for key in entries.by_key if key not in used]


def _notes_on(
    entries: Entries, classes: Classes, matches: dict[str, str], is_one_of_several: bool
) -> list[str]:
    """What one file says beyond the wanted lists, and what it leaves to the other files."""
    name = entries.path.name
    foreign = [key for key in _unused_keys(entries, matches) if not classes.may_be(key)]
    notes = [*entries.skipped, *counted(f"Entries in {name} for classes that are not used", foreign)]
    if is_one_of_several:
        notes += counted(
            f"Classes that {name} lacks", [each for each in classes.names if each not in matches]
        )
    return notes


def _check_every_class(
    where: str, classes: Classes, by_class: dict[str, list[str]], unused: list[str]
) -> None:
    if missing := [name for name in dict.fromkeys(classes.names) if name not in by_class]:
        others = ", ".join(map(repr, missing[1:6])) + (f" and {len(missing) - 6} more" if missing[6:] else "")
        hint = suggest(missing[0], unused)
        problem = (
            f"{where} lacks the class {missing[0]!r}{f' (also {others})' if others else ''}. "
            f"Add it with its concepts.{f' {hint}' if hint.startswith('Did') else ''}"
        )
        if not unused:
            raise UserError(problem)
        raise UserError(
            f"{problem} If it has them under other names, correct the lines below, which give each class "
            "its nearest entry. Save them as aliases.csv, and add --set concepts.aliases=aliases.csv\n"
            + nearest_entries(classes, missing, unused).rstrip()
        )
    for name, concepts in by_class.items():
        if not concepts:
            raise UserError(f"{where}: the class {name!r} has no concept. Give it at least one.")


def _origin(read: Sequence[Entries], threshold: float | None) -> str:
    sentences = [entries.origin or f"Concepts: from {entries.path.name}." for entries in read]
    if threshold is not None:
        sentences.append(f"A class has those above {threshold:g}.")
    return " ".join(dict.fromkeys(sentences))


def _read(path: Path, classes: Classes, threshold: float | None) -> Entries:
    entries = Entries(path := find_matrix(path, threshold) if path.is_dir() else path, threshold)
    if path.suffix.lower() in SUFFIXES or check_format(path) in _TABLES:
        read_concept_table(entries, classes)
    elif isinstance(content := read_document(path), dict):
        entries.origin, entries.by_key = content.pop(ORIGIN, None), content
    else:
        raise UserError(f'{path} must map classes to their concepts, as in {{"apple": ["a stem", "fruit"]}}.')
    if entries.origin and not is_text(entries.origin):
        raise UserError(f"{path}: {ORIGIN!r} must be a sentence. Quote it, or remove it.")
    return entries


def _concepts(entries: Entries, key: str) -> list[str]:
    value: Any = entries.by_key[key] or []
    if isinstance(value, dict) and not any(isinstance(each, list | dict) for each in value.values()):
        where = f"{entries.path}, {key!r}"
        value = [name for name, cell in value.items() if entries.is_present(str(cell), f"{where}, {name!r}")]
    if not isinstance(value, list) or not all(map(is_text, value)):
        raise UserError(
            f'{entries.path}: the class {key!r} needs a list of texts, as in ["a stem", "fruit"].'
        )
    return list(filter(None, map(tidy, value)))


def write_concepts(path: str | Path, lists: ConceptLists) -> None:
    """Write `lists` with their origin, one concept a line, in the format that the suffix names."""
    path = Path(path).expanduser()
    suffix = check_format(path)
    content = {ORIGIN: lists.origin, **lists.by_class}
    if suffix in _TABLES:
        text = _table(lists, _TABLES[suffix])
    elif suffix in YAML:
        text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000)
    else:
        text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    try:
        Folder(path.parent).write(path.name, text.encode())
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error}). Check the path and its permissions.") from error


def check_format(path: Path) -> str:
    """The suffix in lower case, if it is one that a concept file can have."""
    if (suffix := path.suffix.lower()) not in (*DOCUMENTS, *_TABLES):
        raise UserError(f"{path}: the name of a concept file ends in .json, .yaml, .csv or .tsv.")
    return suffix


def _table(lists: ConceptLists, delimiter: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(("class", "concept", ORIGIN))
    # Every row has the origin, so that it outlives the deletion of any.
    for name, concepts in lists.by_class.items():
        writer.writerows((name, concept, lists.origin) for concept in concepts)
    return text.getvalue()
