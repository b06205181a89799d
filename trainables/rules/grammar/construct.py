"""What every construct of the grammar has: a length in bits, a meaning, and a form in Prolog and in English."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from inspect import isabstract
from math import factorial, log2
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from trainables.rules.scenes import Scenes


@dataclass(frozen=True)
class Language:
    """What the rule of one task may mention."""

    concepts: tuple[tuple[int, ...], ...]
    """For each view, the numbers of its concepts. A view that may not be used has none."""
    measures: tuple[str, ...]
    properties: tuple[str, ...] = ()
    """A user's own, as are the `relations`."""
    relations: tuple[str, ...] = ()
    earlier: tuple[int, ...] = ()
    """The tasks whose rules it may call."""
    has_places: bool = True
    """False for symbols without boxes."""
    has_likeness: bool = False
    """Whether silhouettes were compared."""
    has_triples: bool = False
    """Whether its scenes have so few objects that three or more can be related at once."""
    of_outlines: tuple[str, ...] = ()
    """The measures that come from silhouettes. They are tried in fewer forms than the others."""
    levels: tuple[tuple[str, tuple[float, ...]], ...] = ()
    """Measures, each with the values that it may be compared with."""
    whole: tuple[str, ...] = ()
    """The measures that are whole numbers, and so can be summed or be equal."""

    @cached_property
    def views(self) -> tuple[int, ...]:
        return tuple(view for view, numbers in enumerate(self.concepts) if numbers)


class Construct(ABC):
    """Lengths form a prefix code: the shares of one sort add up to at most 1, and so do those of any argument.

    That is what lets a rule's length stand for the size of the search that found it.
    """

    share: ClassVar[float]
    """How often it is expected, among the constructs of its sort."""
    library: ClassVar[str] = ""
    """The clauses that its Prolog calls, beyond those of `library.pl`."""

    def bits(self, language: Language) -> float:
        return self.argument_bits(language) - log2(self.share)

    def argument_bits(self, language: Language) -> float:
        return 0.0

    @abstractmethod
    def meaning(self, truth: "Truth") -> np.ndarray:
        """Its value on some scenes, which are the last axis. Each sort has its own shape."""

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((type(self), *self.arguments.values()))


CONSTRUCTS: dict[str, type[Construct]] = {}
"""By name. The names and their arguments are stored in `terms.json`."""
_Class = TypeVar("_Class", bound=type[Construct])


@dataclass_transform(frozen_default=True)
def construct(cls: _Class) -> _Class:
    """Make a class part of the grammar, as a frozen dataclass. One that lacks a part is refused."""
    if isabstract(cls) or not hasattr(cls, "share"):
        raise TypeError(f"{cls.__name__} lacks {', '.join(sorted(cls.__abstractmethods__)) or 'share'}")
    CONSTRUCTS[cls.__name__] = dataclass(frozen=True)(cls)
    cls.__hash__ = Construct.__hash__  # type: ignore[method-assign]
    return cls


def bits_of_all(parts: Sequence[Construct], lengths: Sequence[float], language: Language) -> float:
    """For parts whose order does not matter. `lengths` are the shares of 0, 1, 2... parts; later ones halve."""
    beyond = max(0, len(parts) - len(lengths) + 1)
    length = beyond - log2(lengths[len(parts) - beyond])
    return length + sum(part.bits(language) for part in parts) - log2(factorial(len(parts)))


def within(term: Any) -> Iterator[Construct]:
    """A term, and all the terms inside it."""
    if isinstance(term, Construct):
        yield term
        term = tuple(term.arguments.values())
    if isinstance(term, tuple):
        for part in term:
            yield from within(part)


def substituted(term: Any, old: Construct, new: Construct) -> Any:
    if isinstance(term, tuple):
        return tuple(substituted(part, old, new) for part in term)
    if not isinstance(term, Construct):
        return term
    if term == old:
        return new
    changes = {name: substituted(value, old, new) for name, value in term.arguments.items()}
    return replace(term, **changes)  # type: ignore[type-var]


def to_json(term: Any) -> Any:
    if isinstance(term, Construct):
        return {"is": type(term).__name__, **{name: to_json(value) for name, value in term.arguments.items()}}
    return list(map(to_json, term)) if isinstance(term, tuple) else term


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return CONSTRUCTS[value["is"]](
            **{name: from_json(argument) for name, argument in value.items() if name != "is"}
        )
    return tuple(map(from_json, value)) if isinstance(value, list) else value


class Truth:
    """The meanings of terms on some scenes, each computed once. `rules` are those of earlier tasks."""

    def __init__(self, scenes: Scenes, rules: Mapping[int, Construct]) -> None:
        self.scenes, self.rules = scenes, rules
        self._known: dict[Any, np.ndarray] = {}

    def of(self, term: Construct) -> np.ndarray:
        if (known := self._known.get(term)) is None:
            known = self._known[term] = term.meaning(self)
        return known

    def objects(self, kind: tuple[Construct, ...]) -> np.ndarray:
        """[slots, n] Those that have all the properties of `kind`."""
        if (known := self._known.get(kind)) is None:
            known = self.objects(kind[:-1]) & self.of(kind[-1]) if kind else self.scenes.present
            self._known[kind] = known
        return known

    @cached_property
    def within_groups(self) -> "Truth":
        return Truth(self.scenes.groups[0], self.rules)

    def groups(self, statement: Construct) -> np.ndarray:
        """[groups, n] The object groups for which `statement` holds."""
        exist = self.scenes.groups[1]
        return self.within_groups.of(statement).reshape(exist.shape) & exist
