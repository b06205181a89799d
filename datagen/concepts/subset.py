"""`concepts.subset`: a choice among the given concepts, such as the 112 of CUB's attributes that Koh et al. use."""

import re
from collections.abc import Sequence
from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.concepts.files import ConceptLists
from datagen.files.names import attribute_name, name_key
from datagen.files.text import read_text


def keep_subset(
    subset: str | Sequence[str | int], lists: ConceptLists, upfront: Sequence[str], numbered: Sequence[str]
) -> tuple[ConceptLists, list[str]]:
    """`lists` and `upfront` without the other concepts. A number stands for that one of `numbered`, from 1."""
    known = dict.fromkeys([*upfront, *(concept for listed in lists.by_class.values() for concept in listed)])
    alike: dict[str, list[str]] = {}
    for concept in known:
        alike.setdefault(name_key(concept), []).append(concept)
    kept = set()
    for where, entry in _entries(subset):
        if entry not in known and entry.isdecimal():
            entry = _by_number(where, entry, numbered)
        spelled = attribute_name(re.sub(r"^[0-9]+\s+(?=has_)", "", entry))  # A line of CUB's attributes.txt.
        found = [entry] if entry in known else alike.get(name_key(entry)) or alike.get(name_key(spelled))
        if not found:
            raise UserError(f"{where}: there is no concept {entry!r}. {suggest(entry, known)}")
        kept.update(found)
    by_class = _only(kept, lists.by_class)
    origin = f"{lists.origin} {len(kept):,} of the {len(known):,} are used."
    return ConceptLists(by_class, origin, lists.skipped), [concept for concept in upfront if concept in kept]


def _by_number(where: str, number: str, numbered: Sequence[str]) -> str:
    if not 0 < int(number[:18]) <= len(numbered):
        fix = f"Count them from 1 to {len(numbered)}." if numbered else "Give names: it numbers none."
        raise UserError(f"{where}: the data set has no concept number {number}. {fix}")
    return numbered[int(number) - 1]


def _only(kept: set[str], by_class: dict[str, list[str]]) -> dict[str, list[str]]:
    shortened = {name: [each for each in listed if each in kept] for name, listed in by_class.items()}
    for name, remaining in shortened.items():
        if not remaining:
            raise UserError(f"`concepts.subset` leaves the class {name!r} no concept. Add one of its own.")
    return shortened


def _entries(subset: str | Sequence[str | int]) -> list[tuple[str, str]]:
    """Each name or number, with where it stands. Numbers may share a line."""
    if not isinstance(subset, str):
        return [("`concepts.subset`", str(entry).strip()) for entry in subset]
    entries = []
    for number, line in enumerate(map(str.strip, read_text(Path(subset).expanduser()).split("\n")), 1):
        found = re.findall(r"[0-9]+", line) if re.fullmatch(r"[][0-9,;\s]*", line) else [line]
        entries += [(f"{subset}, line {number}", entry) for entry in found if not entry.startswith("#")]
    if not entries:
        raise UserError(f"{subset} lists no concept. Give one a line.")
    return entries
