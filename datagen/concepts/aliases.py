"""`concepts.aliases`: which entry of a concept file stands for a class that it calls otherwise."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.files.matching import Classes, spelling, words_for
from datagen.files.text import DOCUMENTS, read_document
from datagen.files.wordnet import imagenet_ids
from datagen.tables.class_lists import listed_lines
from datagen.tables.reading import read_lines

_MOST_LISTED = 1000


def read_aliases(path: Path, classes: Classes) -> dict[str, str]:
    """By class, its entry. Lines for other classes, and a header, are passed over."""
    owners = {spelling(alias): name for name in classes.names for alias in classes.aliases.get(name, ())}
    owners |= {spelling(name): name for name in classes.names}
    found: dict[str, str] = {}
    for class_name, entry in _pairs(path, classes):
        if entry and (name := owners.get(spelling(class_name))) and found.setdefault(name, entry) != entry:
            raise UserError(f"{path} gives the class {name!r} both {found[name]!r} and {entry!r}. Keep one.")
    if not found:
        raise UserError(
            f"{path} names none of the classes. Give each a line with its name or id and then its entry, as in "
            f"`{classes.names[0]},its entry`."
        )
    return found


def _pairs(path: Path, classes: Classes) -> list[tuple[str, str]]:
    if path.suffix.lower() in DOCUMENTS:
        content = read_document(path)
        return [(key, str(entry)) for key, entry in content.items()] if isinstance(content, dict) else []
    if path.suffix.lower() == ".txt" and _lists_imagenet(names := listed_lines(path)):
        return list(zip(imagenet_ids(), names, strict=True))
    return [(line.at(0), line.at(1)) for line in read_lines(path, classes.recognises)]


def _lists_imagenet(lines: Sequence[str]) -> bool:
    """Whether they are only a name for each of its classes, in their order."""
    return len(lines) == len(imagenet_ids()) and not lines[0].startswith(imagenet_ids()[0])


def check_entries_exist(path: Path, aliases: Mapping[str, str], keys: Sequence[str]) -> None:
    known = set(map(spelling, keys))
    for name, entry in aliases.items():
        if spelling(entry) not in known:
            raise UserError(
                f"{path} gives {name!r} the entry {entry!r}, which there is not. {suggest(entry, keys)}"
            )


def nearest_entries(classes: Classes, missing: Sequence[str], unused: Sequence[str]) -> str:
    """The lines of a file of aliases: each `missing` class with the `unused` entry that is most like it."""
    pieces = {entry: _triples(entry) for entry in unused}
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for name in missing[:_MOST_LISTED]:
        words = [word for each in (name, *classes.aliases.get(name, ())) for word in words_for(each)]
        word_triples = list(map(_triples, words))
        rivals = {entry: other for entry, other in pieces.items() if not classes.is_a_namesake(name, entry)}
        likeness = {
            entry: max(_likeness(each, other) for each in word_triples)
            for entry, other in (rivals or pieces).items()
        }
        writer.writerow((name, max(likeness, key=likeness.__getitem__)))
    return text.getvalue()


def _triples(name: str) -> set[str]:
    letters = f" {spelling(name)} "
    return {letters[start : start + 3] for start in range(len(letters) - 2)}


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)
