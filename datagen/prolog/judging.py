"""Asks Prolog whether scenes satisfy a rule, and words what it refuses."""

from collections.abc import Iterable

from datagen.common.errors import UserError, suggest
from datagen.prolog import engine as prolog

DEADLINE_SECONDS = 20.0
"""For one batch of scenes."""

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
    return [label == "1" for label in _ask("judge", name, rule, background, facts, f"[{','.join(scenes)}]")]


def predicates(program: str) -> list[str]:
    """The names of the predicates of one argument that a text defines, in its order."""
    return _ask("predicates", program)


def _ask(goal: str, *texts: str) -> list[str]:
    arguments = ",".join(map(prolog.quote, texts))
    try:
        reply = prolog.ask(f"kandy_judge:{goal}({arguments},Reply)", DEADLINE_SECONDS)
    except prolog.NoAnswerError as error:
        raise UserError(f"Prolog {error} on the rule. {_ENDLESS}") from None
    kind, *details = reply.split("\t")
    if kind in ("labels", "names"):
        return details
    if kind == "undefined":
        hint = suggest(details[0], details[1:]) if details[1:] else "Call a predicate."
        raise UserError(f"the rule calls {details[0]}, which is not defined. {hint}")
    raise UserError(_PROBLEMS[kind].format(*details))
