"""A task's facts and labels in the three files that Popper (Cropper and Morel 2021) reads."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from trainables.rules.grammar import relations as related
from trainables.rules.grammar.construct import Language, Truth
from trainables.rules.grammar.properties import Extreme, Property
from trainables.rules.grammar.relations import Relation
from trainables.rules.grammar.words import Names, atom
from trainables.rules.search import candidates

_Row = tuple[str, ...]
"""The arguments of a fact, or their types."""
_Tables = dict[str, tuple[_Row, Sequence[_Row]]]
"""By predicate, its types and its facts."""
_MOST_VARIABLES = 4
"""A scene and three of its objects."""
_ONE_SCENE = ":- clause(C), #count{V : var_type(C, V, scene)} != 1."
_NEARLY_REPEATED = ("area", "off_centre")
_DISTANCES = related.DISTANCES[14:21:6]


def popper_files(truth: Truth, labels: np.ndarray, language: Language, names: Names) -> dict[str, str]:
    """Each predicate is named by its English, and is given as ground facts."""
    scenes = truth.scenes
    tables: _Tables = {
        "object": (
            ("scene", "object"),
            [(f"s{row}", _id(truth, at, row)) for at, row in np.argwhere(scenes.present)],
        )
    }
    for each in (*candidates.plain_properties(language), *filter(_is_plain, candidates.extremes(language))):
        rows = [(_id(truth, at, row),) for at, row in np.argwhere(truth.objects((each,)))]
        tables[_predicate(each.english(names, False, False), tables)] = ("object",), rows
    for relation in filter(_is_needed, candidates.relations(language)):
        pairs = np.argwhere(truth.of(relation) & scenes.others)
        found = [(_id(truth, first, row), _id(truth, second, row)) for first, second, row in pairs]
        tables[_predicate(relation.english(names), tables)] = ("object", "object"), found
    used = _distinct(tables)
    facts = (f"{atom(name)}({', '.join(row)})." for name, (_, rows) in used.items() for row in rows)
    examples = (f"{'pos' if label else 'neg'}(valid(s{row}))." for row, label in enumerate(labels))
    bias = _bias({name: types for name, (types, _) in used.items()})
    return {
        name: "\n".join(lines) + "\n"
        for name, lines in (("bk.pl", facts), ("exs.pl", examples), ("bias.pl", bias))
    }


def _distinct(tables: _Tables) -> _Tables:
    """Of those with the same facts, the first. One without any is left out."""
    by_facts = {frozenset(rows): name for name, (_, rows) in reversed(tables.items()) if rows}
    return {name: table for name, table in tables.items() if name in by_facts.values()}


def _is_plain(extreme: Property) -> bool:
    return isinstance(extreme, Extreme) and extreme.measure not in _NEARLY_REPEATED


def _is_needed(relation: Relation) -> bool:
    """Popper's time grows with the predicates. It can swap two variables itself, so no mirror image is given."""
    match relation:
        case related.Exceeds(measure, more):
            return not more and measure not in _NEARLY_REPEATED
        case related.OwnRelation(_, backwards):
            return not backwards
        case related.Adjacent(after):
            return after
        case related.Same(views) | related.Differs(views):
            return len(views) == 1
        case related.Near(distance):
            return distance in _DISTANCES
    return not isinstance(relation, related.Contains | related.Far | related.Opposite | related.Grouped)


def _id(truth: Truth, at: int, row: int) -> str:
    return f"s{row}_o{truth.scenes.slots[at, row]}"


def _predicate(english: str, taken: Collection[str]) -> str:
    """Popper's bias file takes only plain names."""
    name = "_".join(re.findall(r"[a-z0-9]+", english.lower()))
    return f"{name}_{len(taken)}" if name in taken else name


def _bias(types: dict[str, tuple[str, ...]]) -> Iterator[str]:
    yield from ("head_pred(valid,1).", "type(valid,(scene,)).", f"max_vars({_MOST_VARIABLES}).", _ONE_SCENE)
    for name, arguments in types.items():
        yield f"body_pred({name},{len(arguments)})."
        yield f"type({name},({arguments[0]},{''.join(arguments[1:])}))."
