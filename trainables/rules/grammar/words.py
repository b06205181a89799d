"""What the constructs write their Prolog and their English with."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count

from datagen.prolog.engine import quote

Goals = list[str]
"""A conjunction in Prolog."""
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_PLURAL_VERBS = {"is": "are", "has": "have", "touches": "touch", "contains": "contain", "comes": "come"}


@dataclass(frozen=True)
class Names:
    views: Sequence[str]
    concepts: Sequence[Sequence[str]]
    """For each view."""


def _object_variables() -> Iterator[str]:
    return chain("ABCDEF", (f"O{number}" for number in count(7)))


@dataclass(frozen=True)
class Clause:
    """A Prolog clause as it is being written. It hands out variables."""

    names: Names
    scene: str = "S"
    _objects: Iterator[str] = field(default_factory=_object_variables)
    _others: dict[str, int] = field(default_factory=dict)

    def new_object(self) -> str:
        return next(self._objects)

    def new(self, letter: str) -> str:
        self._others[letter] = self._others.get(letter, 0) + 1
        return f"{letter}{self._others[letter]}"

    def about(self, scene: str) -> "Clause":
        return replace(self, scene=scene)


def atom(name: str) -> str:
    """Any text as a Prolog atom."""
    if re.fullmatch(r"[a-z][a-z0-9_]*", name):
        return name
    return "'" + quote(name)[1:-1].replace("'", r"\'") + "'"


def one_goal(goals: Goals) -> str:
    return goals[0] if len(goals) == 1 else f"({', '.join(goals) or 'true'})"


def negation(goals: Goals) -> Goals:
    return [f"\\+ {one_goal(goals)}"]


def in_words(number: int) -> str:
    return _NUMBERS[number] if number < len(_NUMBERS) else str(number)


def number_named(word: str) -> int | None:
    """Of a word such as `7` or `seven`."""
    words = ("zero", *_NUMBERS[1:], "ten")
    return int(word) if word.isdecimal() else words.index(word.lower()) if word.lower() in words else None


def with_article(noun: str) -> str:
    takes_an = noun[:1].lower() in "aeiou"
    return f"{'an' if takes_an else 'a'} {noun}"


def is_plural(noun: str) -> bool:
    """As `corners` is, and `mass` and `radius` are not."""
    return bool(re.search(r"[^aisu]s$", noun))


def plural_noun(noun: str) -> str:
    if noun[-1:].isdigit():
        return f"{noun} objects"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"


def verb_phrase(phrase: str, plural: bool) -> str:
    """`phrase` is in the singular, and starts with its verb."""
    verb, space, rest = phrase.partition(" ")
    return _PLURAL_VERBS[verb] + space + rest if plural else phrase


def being(complement: str, plural: bool, denied: bool) -> str:
    return verb_phrase(f"is not {complement}" if denied else f"is {complement}", plural)


def denial(phrase: str, plural: bool) -> str:
    """Of a `phrase` as `verb_phrase` takes it."""
    if phrase.startswith("is "):
        return being(phrase.removeprefix("is "), plural, denied=True)
    return f"{'do' if plural else 'does'} not {verb_phrase(phrase, plural=True)}"


def pronouns(phrase: str, plural: bool) -> str:
    """`phrase` is about one object."""
    return re.sub(r"\bit\b", "them", re.sub(r"\bits\b", "their", phrase)) if plural else phrase


def listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def spoken(name: str) -> str:
    """The name of a user's predicate, as words."""
    return name.replace("_", " ")
