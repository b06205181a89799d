"""A user's own rule in Prolog: checking what it gives to the library's predicates, and asking it about scenes."""

from collections.abc import Collection, Sequence

from datagen.common.errors import UserError, suggest
from datagen.prolog.judging import object_verdicts
from datagen.prolog.reading import Term, clauses_of, renamed
from trainables.rules.grammar.properties import SIDES
from trainables.rules.scenes import LAYOUTS

_PREFIX = "your_"
_ARGUMENTS = {
    "has": ("", "concept"),
    "is_a": ("", "[concept]"),
    "some": ("", "[concept]"),
    "every": ("", "[concept]"),
    "at_least": ("", "number", "[concept]"),
    "how_many": ("", "[concept]", "number"),
    "count": ("", "number", "number"),
    "at": ("", "number", "[concept]"),
    "place": ("", "", "number"),
    "most": ("", "[concept]", "measure", "number", ""),
    "least": ("", "[concept]", "measure", "number", ""),
    "layout": ("", "layout"),
    "half": ("", "side"),
    "aligned": ("line", "", ""),
    "measure": ("", "measure", ""),
    "less": ("measure", "", ""),
    "more": ("measure", "", ""),
    "near": ("number", "", ""),
    "mirrored": ("", "[view]"),
    "mirrored_in_any": ("", "[view]"),
    "alike": ("", "view"),
    "varied": ("", "view"),
    "groups_share": ("", "view"),
    "shared": ("", "view", "number"),
    "same": ("view", "", ""),
    "concept": ("", "view", "identity"),
    "related": ("", "", "relation"),
    "pair": ("", "[relation]", "", ""),
    "some_pair": ("", "[relation]"),
    "each_paired": ("", "[relation]"),
    "two_pairs": ("", "[relation]", "[relation]"),
}
"""The type of each argument of the library's predicates. An empty one is not checked."""
_INNER = {
    "concept": {"not": "concept"},
    "relation": {
        "not": "relation",
        "same": "view",
        "near": "number",
        "first": "concept",
        "second": "concept",
    },
}
"""The terms of one argument that a type takes, with that argument's type."""
_ALSO_TAKEN = {"number": ("number", "compound", "lone"), "layout": ("lone",), "identity": ("lone",)}
"""The kinds of term that make sense for a type, beside its names. `layout(S, Any)` asks for any line."""
_FIXED = {
    "layout": LAYOUTS,
    "side": SIDES,
    "line": ("row", "column"),
    "relation": ("above", "beside"),
    "number": ("inf",),
}


def check_rule(rule: str, words: dict[str, Collection[str]]) -> None:
    """Refuse an argument that could never match. `words` are the names of each type that depends on the model."""
    clauses = clauses_of(rule)
    defined = {clause.head.indicator for clause in clauses}
    if ("valid", 1) not in defined:
        raise UserError("The rule does not define valid/1. Add a clause `valid(S) :- ...`.")
    for term in (term for clause in clauses for term in clause.within()):
        types = _ARGUMENTS.get(term.name, ())
        if term.kind == "compound" and len(types) == len(term.parts) and term.indicator not in defined:
            for argument, wanted in zip(term.parts, types, strict=True):
                if problem := _problem(argument, wanted, {**_FIXED, **words}):
                    raise UserError(f"In {term.name}/{len(types)}, {problem}")


def _problem(term: Term, wanted: str, words: dict[str, Collection[str]]) -> str | None:
    if not wanted or term.kind == "variable":
        return None
    if wanted.startswith("["):
        return _problem_of_list(term, wanted[1:-1], words)
    if term.kind in _ALSO_TAKEN.get(wanted, ()):
        return None
    if term.kind == "compound" and len(term.parts) == 1 and term.name in _INNER.get(wanted, ()):
        return _problem(term.parts[0], _INNER[wanted][term.name], words)
    if term.kind == "string":
        return f'"{term.name}" is a string. Write the {wanted} without double quotes.'
    if term.kind == "lone":
        return f"{term.name} is a variable. Write the {wanted} in small letters, or in 'quotes'."
    if term.kind != "atom" or term.name not in words[wanted]:
        return f"{term.name or 'a list'} is no {wanted}. {suggest(term.name, list(words[wanted]))}"
    return None


def _problem_of_list(term: Term, wanted: str, words: dict[str, Collection[str]]) -> str | None:
    if term.kind == "list":
        return next(filter(None, (_problem(part, wanted, words) for part in term.parts)), None)
    if term.indicator == ("[|]", 2):
        return _problem(term.parts[0], wanted, words)
    return f"{term.name} is no list. Write it in square brackets, as [{term.name}{'(...)' if term.parts else ''}]."


def atoms_in(rule: str) -> set[str]:
    return {term.name for clause in clauses_of(rule) for term in clause.within() if term.kind == "atom"}


def tasks_called(rule: str) -> set[int]:
    """Counted from 0."""
    names = {term.name for clause in clauses_of(rule) for term in clause.within()}
    numbers = (name.removeprefix("task_") for name in names if name.startswith("task_"))
    return {int(number) - 1 for number in numbers if number.isdecimal()}


def as_task(rule: str, task: int) -> str:
    """Clauses that make it the rule of `task`."""
    name = f"task_{task + 1}"
    return f"{name}(S) :- {name}_valid(S).\n{renamed(rule, f'{name}_').strip()}"


def answers(rule: str, library: str, facts: Sequence[str], most_objects: int) -> list[bool]:
    """Whether its `valid/1` holds for each scene. Its own predicates never replace the library's."""
    program = f"valid(S) :- {_PREFIX}valid(S).\n{renamed(rule, _PREFIX)}"
    try:
        return object_verdicts(program, library, facts, most_objects)
    except UserError as error:
        raise UserError(str(error).replace(_PREFIX, "")) from None
