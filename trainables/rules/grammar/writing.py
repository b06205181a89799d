"""A whole rule as Prolog clauses and as an English sentence, and the library that those clauses call."""

from functools import cache
from importlib.resources import files

from trainables.rules.grammar import distances, measures  # noqa: F401 (it adds its constructs)
from trainables.rules.grammar.construct import CONSTRUCTS
from trainables.rules.grammar.statements import Or, Statement
from trainables.rules.grammar.words import Clause, Names


def in_prolog(task: int, rule: Statement, names: Names) -> str:
    """The clauses of `task_N(Scene)`."""
    branches = rule.parts if isinstance(rule, Or) and rule.parts else [rule]
    bodies = [", ".join(branch.prolog(Clause(names))) for branch in branches]
    return "\n".join(
        f"task_{task + 1}({'_' if body in ('true', 'fail') else 'S'}) :- {body}." for body in bodies
    )


def in_english(rule: Statement, names: Names) -> str:
    text = rule.english(names)
    return f"{text[0].upper()}{text[1:]}."


@cache
def library() -> str:
    first = files("trainables.rules").joinpath("library.pl").read_text(encoding="utf-8")
    clauses = "\n".join(cls.library for cls in CONSTRUCTS.values() if cls.library)
    return (
        f"{first}\n% Measures\n\n{measures.library()}\n\n% Relations, properties and numbers\n\n{clauses}\n"
    )
