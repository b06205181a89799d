"""Asks Prolog whether scenes satisfy a rule, and words what it refuses."""

import json
from collections.abc import Iterable, Iterator, Sequence

from datagen.common.errors import UserError, suggest
from datagen.prolog import engine as prolog

DEADLINE_SECONDS = 20.0
"""For one batch of scenes."""

_INFERENCES, _MOST_INFERENCES, _BATCH = 5_000_000, 100_000_000, 64

_ENDLESS = "Look for recursion that never reaches a base case."
_PROBLEMS = {
    "no_valid": "the rule does not define valid/1. Add a clause `valid(C) :- ...`.",
    "directive": "the directive `{0}` is refused. Keep only clauses.",
    "head": "a rule cannot define {0}. Give each clause a plain head with a name of its own.",
    "forbidden": "a rule may not use {0}. Keep to the vocabulary and to list and control predicates.",
    "variable": "a rule may not call a goal that is held in a variable. Name the predicate.",
    "endless": f"the rule does not finish on a scene. {_ENDLESS}",
    "error": "the rule raised {0}. Check the arguments of its goals.",
    "syntax": "syntax error in line {1} of the {0} ({2}). Check brackets, commas and the final full stop.",
}


def verdicts(
    rule: str, background: str, facts: str, scenes: Iterable[str], name: str = "valid"
) -> list[bool]:
    """Whether `name/1` holds for each scene, given as a term. Raises `UserError` for an unsafe or broken rule."""
    labels = ask("kandy_judge:judge", name, rule, background, facts, f"[{','.join(scenes)}]", _INFERENCES)
    return [label == "1" for label in labels]


def object_verdicts(rule: str, background: str, scenes: Sequence[str], objects: int) -> list[bool]:
    """As `verdicts`, with enough inferences to go through two pairs of so many `objects`."""
    replies = (
        ask("kandy_judge:judge", "valid", rule, background, "", *batch) for batch in _batches(scenes, objects)
    )
    return [label == "1" for labels in replies for label in labels]


def values(rule: str, background: str, scenes: Sequence[str], objects: int) -> list[list[list[float]]]:
    """For each scene, all the lists of numbers that `value/2` gives."""
    replies = (ask("kandy_judge:values", rule, background, *batch)[0] for batch in _batches(scenes, objects))
    return [answer for reply in replies for answer in json.loads(reply)]


def _batches(scenes: Sequence[str], objects: int) -> Iterator[tuple[str, int]]:
    """Lists of scenes with their limit of inferences. The higher that is, the fewer share a deadline."""
    limit = min(_MOST_INFERENCES, _INFERENCES + 36 * objects**4)
    size = _BATCH if limit < 2 * _INFERENCES else 1
    for start in range(0, len(scenes), size):
        yield f"[{','.join(scenes[start : start + size])}]", limit


def predicates(program: str) -> list[str]:
    """The names of the predicates of one argument that a text defines, in its order."""
    return ask("kandy_judge:predicates", program)


def ask(goal: str, *given: str | int) -> list[str]:
    """The fields of a goal's reply. A problem becomes a `UserError`."""
    arguments = ",".join(prolog.quote(each) if isinstance(each, str) else str(each) for each in given)
    try:
        reply = prolog.ask(f"{goal}({arguments},Reply)", DEADLINE_SECONDS)
    except prolog.NoAnswerError as error:
        raise UserError(f"Prolog {error} on the rule. {_ENDLESS}") from None
    kind, *details = reply.split("\t")
    if kind in ("labels", "names", "text"):
        return details
    if kind == "undefined":
        hint = suggest(details[0], details[1:]) if details[1:] else "Call a predicate."
        raise UserError(f"the rule calls {details[0]}, which is not defined. {hint}")
    raise UserError(_PROBLEMS[kind].format(*details))
