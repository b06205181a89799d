"""A user's Prolog as Prolog's own reader sees it. Nothing here runs it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from datagen.prolog.judging import ask


@dataclass(frozen=True)
class Term:
    kind: Literal["atom", "number", "string", "list", "compound", "variable", "lone"]
    """`lone` is a named variable that stands only once in its clause."""
    name: str
    parts: tuple["Term", ...]

    @property
    def indicator(self) -> tuple[str, int]:
        return self.name, len(self.parts)

    @property
    def head(self) -> "Term":
        """Of a clause."""
        return self.parts[0] if self.indicator == (":-", 2) else self

    def within(self) -> Iterator["Term"]:
        yield self
        for part in self.parts:
            yield from part.within()


@lru_cache(256)
def clauses_of(program: str) -> tuple[Term, ...]:
    return _term(json.loads(ask("kandy_reading:terms", program)[0])).parts


@lru_cache(256)
def renamed(program: str, prefix: str) -> str:
    """With `prefix` before each predicate that it defines, so that none replaces one of a library's."""
    return "".join(map(chr, json.loads(ask("kandy_reading:renamed", program, prefix)[0])))


def _term(node: list[Any]) -> Term:
    kind, codes, *parts = node
    return Term(kind, "".join(map(chr, codes)), tuple(map(_term, parts)))
