"""The page of the Prolog predicates that rules may call, with their definitions."""

from collections.abc import Iterator
from importlib.resources import files

from trainables.rules.grammar.writing import library

_INTRODUCTION = """# Prolog predicates

This page gives the predicates that your rules may call. A rule defines `valid/1`, as in this one for a saved model:

```prolog
valid(S) :- count(S, 2, 3), some(S, [red, square]).
```

Rules get shared, so each is checked before it runs. It may also use control, comparison, arithmetic, term and atom
predicates, `[X]>>Goal`, and the libraries `lists`, `apply`, `pairs`, `ordsets` and `aggregate`. Everything else is
refused, including directives, files, `assertz` and goals held in variables."""


def page() -> Iterator[str]:
    yield _INTRODUCTION
    yield "## Rules on objects"
    yield "These are for `objects-rules`. `task_N(S)` also holds where the rule of task N does, counted from 1."
    yield f"```prolog\n{library()}```"
    yield "## Rules of a curriculum"
    yield "An object is the atom `shape_color_size`, and a node is `operator([children])`."
    yield _listing("datagen.kandy", "vocabulary.pl")


def _listing(package: str, name: str) -> str:
    return f"```prolog\n{files(package).joinpath(name).read_text(encoding='utf-8')}```"
