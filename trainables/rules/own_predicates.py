"""A user's measures, properties and relations, from Python or Prolog. The search uses them like built-in ones."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal, NamedTuple

import numpy as np

from datagen.common import plugins
from datagen.common.errors import UserError
from datagen.prolog.judging import values
from datagen.prolog.reading import clauses_of, renamed
from trainables.rules.grammar.measures import MEASURES
from trainables.rules.grammar.words import atom
from trainables.rules.scenes import Scenes

Sort = Literal["measure", "property", "relation"]
_ARITIES = {"measure": 2, "property": 1, "relation": 2}
_SIGNATURES: dict[tuple[int, str], Sort] = {
    (1, "float"): "measure",
    (1, "int"): "measure",
    (1, "bool"): "property",
    (2, "bool"): "relation",
}
_PREFIX = "background_"
_ROWS = {
    "measure": "value(S, [N, V]) :- object(S, A), arg(1, A, N), once({}(A, X)), V is float(X).",
    "property": "value(S, [N, 1]) :- object(S, A), arg(1, A, N), once({}(A)).",
    "relation": "value(S, [N, M, 1]) :- object(S, A), other(S, A, B), once({}(A, B)), arg(1, A, N), arg(1, B, M).",
}


class Outline(NamedTuple):
    """What a user's function is told of an object, in thousandths of the image's longer side."""

    x: int
    y: int
    left: int
    top: int
    right: int
    bottom: int
    area: int


@dataclass(frozen=True)
class OwnPredicate:
    name: str
    sort: Sort
    function: Callable[..., float] | None = None
    """None for one in Prolog."""


class OwnPredicates:
    def __init__(self, targets: Sequence[str], background: str) -> None:
        self._background = background
        self._all = [*map(_from_python, targets), *_declared_in(background)]
        names = [*MEASURES, *(each.name for each in self._all)]
        if repeated := [name for at, name in enumerate(names) if name in names[:at]]:
            raise UserError(f"There are two predicates called {repeated[0]}. Give yours another name.")

    def names(self, sort: Sort) -> tuple[str, ...]:
        return tuple(each.name for each in self._all if each.sort == sort)

    def tables(
        self, scenes: Scenes, facts: Callable[[], list[str]], library: Callable[[], str]
    ) -> dict[str, np.ndarray]:
        """As `Scenes.own_tables`. `facts` and `library` are asked for only if Prolog is needed."""
        rows, tables = len(scenes.tables["area"]), {}
        for each in self._all:
            found = _called(each, scenes) if each.function else self._asked(each, facts(), library(), scenes)
            shape = (rows, rows, len(scenes)) if each.sort == "relation" else (rows, len(scenes))
            table = np.zeros(shape, float if each.sort == "measure" else bool)
            for image, answers in enumerate(found):
                _check_measured(each, answers, int(scenes.count[image]))
                for *numbers, value in answers:
                    table[(*map(int, numbers), image)] = value
            tables[each.name] = table
        return tables

    def _asked(
        self, each: OwnPredicate, facts: list[str], library: str, scenes: Scenes
    ) -> list[list[list[float]]]:
        program = (
            f"{_ROWS[each.sort].format(atom(_PREFIX + each.name))}\n{renamed(self._background, _PREFIX)}"
        )
        try:
            return values(program, library, facts, len(scenes.present))
        except UserError as error:
            raise UserError(f"rules.background, for {each.name}: {str(error).replace(_PREFIX, '')}") from None


def _check_measured(each: OwnPredicate, found: list[list[float]], objects: int) -> None:
    if each.sort == "measure" and (len(found) != objects or not np.isfinite(found).all()):
        raise UserError(
            f"The measure {each.name} gave no finite number for some object. Give every object one."
        )


def _called(each: OwnPredicate, scenes: Scenes) -> list[list[list[float]]]:
    """For each scene, rows of the objects' numbers and then the value."""
    assert each.function is not None
    columns = np.stack([scenes.slots, scenes.x, scenes.y, *scenes.box, scenes.table("area")])
    found = []
    for row, count in enumerate(scenes.count):
        outlines = {number: Outline(*rest) for number, *rest in columns[:, :count, row].T.tolist()}
        chosen = permutations(outlines, 2 if each.sort == "relation" else 1)
        found.append(
            [[*predicate, each.function(*(outlines[number] for number in predicate))] for predicate in chosen]
        )
    return found


def _from_python(target: str) -> OwnPredicate:
    if ":" not in target:
        raise UserError(
            f"rules.predicates: write {target!r} as module:function. Prolog goes in rules.background."
        )
    function = plugins.load(target)
    signature = inspect.signature(function) if inspect.isfunction(function) else inspect.Signature()
    returns = getattr(signature.return_annotation, "__name__", signature.return_annotation)
    if (sort := _SIGNATURES.get((len(signature.parameters), returns))) is None:
        raise UserError(
            f"rules.predicates: {target} must be a function of one object with `-> float` or `-> bool`, or of two "
            "objects with `-> bool`."
        )
    return OwnPredicate(target.partition(":")[2], sort, function)


def _declared_in(background: str) -> list[OwnPredicate]:
    if not background.strip():
        return []
    try:
        heads = [clause.head for clause in clauses_of(background)]
    except UserError as error:
        raise UserError(f"rules.background: {error}") from None
    declarations = [head for head in heads if head.name in _ARITIES and len(head.parts) == 1]
    if not declarations:
        raise UserError(
            "rules.background offers nothing to the search. Add measure(NAME), property(NAME) or relation(NAME)."
        )
    for head in declarations:
        if (wanted := (head.parts[0].name, _ARITIES[head.name])) not in [each.indicator for each in heads]:
            raise UserError(
                f"rules.background declares the {head.name} {wanted[0]}. Define {wanted[0]}/{wanted[1]}."
            )
    return [OwnPredicate(head.parts[0].name, head.name) for head in declarations]  # type: ignore[arg-type]
