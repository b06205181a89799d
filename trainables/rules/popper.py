"""A task's facts and labels in the three files that Popper (Cropper and Morel 2021) reads."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from trainables.rules.grammar.construct import Language, Truth
from trainables.rules.grammar.words import Names, atom
from trainables.rules.search import candidates

_Row = tuple[str, ...]
"""The arguments of a fact, or their types."""


def popper_files(truth: Truth, labels: np.ndarray, language: Language, names: Names) -> dict[str, str]:
    """Each predicate is named by its English, and is given as ground facts."""
    scenes = truth.scenes
    tables: dict[str, tuple[_Row, Sequence[_Row]]] = {
        "object": (
            ("scene", "object"),
            [(f"s{row}", _id(truth, at, row)) for at, row in np.argwhere(scenes.present)],
        )
    }
    for each in (*candidates.plain_properties(language), *candidates.extremes(language)):
        rows = [(_id(truth, at, row),) for at, row in np.argwhere(truth.objects((each,)))]
        tables[_predicate(each.english(names, False, False), tables)] = ("object",), rows
    for relation in candidates.relations(language):
        pairs = np.argwhere(truth.of(relation) & scenes.others)
        found = [(_id(truth, first, row), _id(truth, second, row)) for first, second, row in pairs]
        tables[_predicate(relation.english(names), tables)] = ("object", "object"), found
    used = {name: table for name, table in tables.items() if table[1]}
    facts = (f"{atom(name)}({', '.join(row)})." for name, (_, rows) in used.items() for row in rows)
    examples = (f"{'pos' if label else 'neg'}(valid(s{row}))." for row, label in enumerate(labels))
    bias = _bias({name: types for name, (types, _) in used.items()})
    return {
        name: "\n".join(lines) + "\n"
        for name, lines in (("bk.pl", facts), ("exs.pl", examples), ("bias.pl", bias))
    }


def _id(truth: Truth, at: int, row: int) -> str:
    return f"s{row}_o{truth.scenes.slots[at, row]}"


def _predicate(english: str, taken: Collection[str]) -> str:
    """Popper's bias file takes only plain names."""
    name = "_".join(re.findall(r"[a-z0-9]+", english.lower()))
    return f"{name}_{len(taken)}" if name in taken else name


def _bias(types: dict[str, tuple[str, ...]]) -> Iterator[str]:
    yield from ("head_pred(valid,1).", "type(valid,(scene,)).")
    for name, arguments in types.items():
        yield f"body_pred({name},{len(arguments)})."
        yield f"type({name},({arguments[0]},{''.join(arguments[1:])}))."
