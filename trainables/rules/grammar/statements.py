"""Statements about a scene, or about an object group. A meaning is [n]. A rule is a statement."""

from abc import abstractmethod
from collections.abc import Iterable
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Construct, Language, Truth, bits_of_all, construct
from trainables.rules.grammar.numbers import Count, Number, Variety
from trainables.rules.grammar.properties import (
    ANY_LENGTH,
    MOSTLY_EMPTY,
    SOME_LENGTH,
    Kind,
    Partnered,
    as_list,
    goals_of,
    members,
    noun,
    said_of,
)
from trainables.rules.grammar.relations import views_bits
from trainables.rules.grammar.words import (
    Clause,
    Goals,
    Names,
    in_words,
    listed,
    negation,
    one_goal,
    with_article,
)
from trainables.rules.scenes import LAYOUTS

_PARTS_LENGTH = (0.01, 0.001, 0.6, 0.19)
_LINES = {"horizontal": "a row", "vertical": "a column", "diagonal": "a diagonal"}


class Statement(Construct):
    @abstractmethod
    def prolog(self, clause: Clause) -> Goals: ...

    @abstractmethod
    def english(self, names: Names, denied: bool = False) -> str: ...

    def witnesses(self, truth: Truth) -> np.ndarray:
        """[slots, n] Where it holds, the objects that make it hold. By default that is all of them."""
        return truth.scenes.present


def _with_partners(kind: Kind, truth: Truth) -> np.ndarray:
    found = objects = truth.objects(kind)
    for part in kind:
        if isinstance(part, Partnered):
            found = found | (part.partners(truth) & objects[:, None]).any(0)
    return found


@construct
class Some(Statement):
    kind: Kind
    share = 0.26

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.kind, SOME_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.objects(self.kind).max(0)

    def prolog(self, clause: Clause) -> Goals:
        if plain := as_list(self.kind, clause.names):
            return [f"some({clause.scene}, {plain})"]
        return members(self.kind, clause)[1]

    def english(self, names: Names, denied: bool = False) -> str:
        if denied:
            return f"there is no {noun(self.kind, names)}"
        for part in self.kind:
            if (title := part.title(names)) and (rest := [each for each in self.kind if each != part]):
                return f"{title} {said_of(rest, names)}"
        return f"there is {with_article(noun(self.kind, names))}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _with_partners(self.kind, truth)


@construct
class Every(Statement):
    """Each object of the kind has the `properties` too."""

    kind: Kind
    properties: Kind
    share = 0.11

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.kind, ANY_LENGTH, language) + bits_of_all(
            self.properties, SOME_LENGTH, language
        )

    def meaning(self, truth: Truth) -> np.ndarray:
        return ~(truth.objects(self.kind) & ~truth.objects(self.properties)).any(0)

    def prolog(self, clause: Clause) -> Goals:
        if not self.kind and (plain := as_list(self.properties, clause.names)):
            return [f"every({clause.scene}, {plain})"]
        a, goals = members(self.kind, clause)
        return [f"forall({one_goal(goals)}, {one_goal(goals_of(self.properties, clause, a))})"]

    def english(self, names: Names, denied: bool = False) -> str:
        return (
            f"{'not every' if denied else 'every'} {noun(self.kind, names)} {said_of(self.properties, names)}"
        )

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _with_partners((*self.kind, *self.properties), truth)


@construct
class Most(Statement):
    """Over half of the objects have the `properties`."""

    properties: Kind
    share = 0.01

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.properties, SOME_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return 2 * truth.of(Count(self.properties)) > truth.scenes.count

    def prolog(self, clause: Clause) -> Goals:
        part, whole = clause.new("N"), clause.new("N")
        counted = Count(self.properties).prolog(clause, part)
        return [*counted, f"length({clause.scene}, {whole})", f"2 * {part} > {whole}"]

    def english(self, names: Names, denied: bool = False) -> str:
        amount = "at most half of the" if denied else "most"
        return f"{amount} objects {said_of(self.properties, names, plural=True)}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return truth.objects(self.properties)


@construct
class Alike(Statement):
    """All objects of the kind have one concept of each of the views."""

    views: tuple[int, ...]
    kind: Kind = ()
    share = 0.025

    def argument_bits(self, language: Language) -> float:
        return views_bits(self.views, language) + bits_of_all(self.kind, MOSTLY_EMPTY, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return np.all([truth.of(Variety(view, self.kind)) <= 1 for view in self.views], axis=0)

    def prolog(self, clause: Clause) -> Goals:
        if self.kind:
            return [
                goal for view in self.views for goal in Amount(Variety(view, self.kind), 0, 1).prolog(clause)
            ]
        return [f"alike({clause.scene}, {clause.names.views[view]})" for view in self.views]

    def english(self, names: Names, denied: bool = False) -> str:
        objects, views = (
            noun(self.kind, names, plural=True),
            listed([names.views[view] for view in self.views]),
        )
        return f"{'not all' if denied else 'all'} {objects} have the same {views}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return truth.objects(self.kind)


def _counted(truth: Truth, *numbers: Number) -> np.ndarray:
    kinds = [number.kind if isinstance(number, Count | Variety) else () for number in numbers]
    return np.any([truth.objects(kind) for kind in kinds], axis=0)


def _constant_bits(value: int) -> float:
    """For 1, 2, 3... Each is three quarters as likely as the one before."""
    return 2 - (value - 1) * log2(0.75)


@construct
class Amount(Statement):
    """The number is from `least` to `most`. None is no upper limit."""

    number: Number
    least: int
    most: int | None
    share = 0.185

    def argument_bits(self, language: Language) -> float:
        """At least, at most and exactly have a share of 0.29 each, and a range has the rest."""
        bits = self.number.bits(language) + _constant_bits(self.least or self.most or 1)
        if self.most is not None and 0 < self.least < self.most:
            return bits + 3 + self.most - self.least
        return bits - log2(0.29)

    def meaning(self, truth: Truth) -> np.ndarray:
        values = truth.of(self.number)
        return values >= self.least if self.most is None else (values >= self.least) & (values <= self.most)

    def prolog(self, clause: Clause) -> Goals:
        if self.number == Count():
            return [f"count({clause.scene}, {self.least}, {'inf' if self.most is None else self.most})"]
        number = clause.new("N")
        if self.most is None:
            test = f"{number} >= {self.least}"
        elif self.least == self.most:
            test = f"{number} =:= {self.least}"
        else:
            test = f"between({self.least}, {self.most}, {number})"
        return [*self.number.prolog(clause, number), test]

    def english(self, names: Names, denied: bool = False) -> str:
        least, most = in_words(self.least), in_words(self.most or 0)
        if self.most is None:
            amount = f"fewer than {least}" if denied else f"at least {least}"
        elif not self.least:
            amount = f"more than {most}" if denied else f"at most {most}"
        else:
            amount = f"exactly {least}" if least == most else f"{least} to {most}"
            amount = f"not {amount}" if denied else amount
        if title := self.number.title(names):
            return f"{title} is {amount.replace('fewer', 'less')}"
        plural = (self.most or self.least) != 1
        return f"there {'are' if plural else 'is'} {amount} {self.number.english(names, plural)}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _counted(truth, self.number)


@construct
class Odd(Statement):
    number: Number
    share = 0.015

    def argument_bits(self, language: Language) -> float:
        return self.number.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.of(self.number) % 2 == 1

    def prolog(self, clause: Clause) -> Goals:
        number = clause.new("N")
        return [*self.number.prolog(clause, number), f"{number} mod 2 =:= 1"]

    def english(self, names: Names, denied: bool = False) -> str:
        title = self.number.title(names) or f"the number of {self.number.english(names)}"
        return f"{title} is {'even' if denied else 'odd'}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _counted(truth, self.number)


def _compared(clause: Clause, first: Number, sign: str, second: Number) -> Goals:
    one, other = clause.new("N"), clause.new("N")
    return [*first.prolog(clause, one), *second.prolog(clause, other), f"{one} {sign} {other}"]


def _both_counted(names: Names, first: Number, second: Number) -> tuple[str, str]:
    one = first.english(names)
    return one, second.english(names, general="one" if one.endswith("objects") else "object")


@construct
class More(Statement):
    first: Number
    second: Number
    share = 0.025

    def argument_bits(self, language: Language) -> float:
        return self.first.bits(language) + self.second.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.of(self.first) > truth.of(self.second)

    def prolog(self, clause: Clause) -> Goals:
        return _compared(clause, self.first, ">", self.second)

    def english(self, names: Names, denied: bool = False) -> str:
        if (one := self.first.title(names)) and (other := self.second.title(names)):
            return f"{one} is {'no ' * denied}greater than {other}"
        one, other = _both_counted(names, self.first, self.second)
        return f"there are {'no more' if denied else 'more'} {one} than {other}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _counted(truth, self.first, self.second)


@construct
class AsMany(Statement):
    first: Number
    second: Number
    share = 0.01

    def argument_bits(self, language: Language) -> float:
        """The order of the two does not matter, which saves a bit."""
        return self.first.bits(language) + self.second.bits(language) - 1

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.of(self.first) == truth.of(self.second)

    def prolog(self, clause: Clause) -> Goals:
        return _compared(clause, self.first, "=:=", self.second)

    def english(self, names: Names, denied: bool = False) -> str:
        if (one := self.first.title(names)) and (other := self.second.title(names)):
            return f"{one} {'differs from' if denied else 'equals'} {other}"
        one, other = _both_counted(names, self.first, self.second)
        return f"there are {'not exactly as' if denied else 'as'} many {one} as {other}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _counted(truth, self.first, self.second)


@construct
class Layout(Statement):
    name: str
    share = 0.055

    def argument_bits(self, language: Language) -> float:
        return log2(len(LAYOUTS))

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.layouts[self.name]

    def prolog(self, clause: Clause) -> Goals:
        return [f"layout({clause.scene}, {self.name})"]

    def english(self, names: Names, denied: bool = False) -> str:
        line = _LINES.get(self.name, f"a {self.name} diagonal")
        return f"the objects {'do not form' if denied else 'form'} {line}"


@construct
class Earlier(Statement):
    """The rule of a task, counted from 0."""

    task: int
    share = 0.03

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.earlier))

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.of(truth.rules[self.task])

    def prolog(self, clause: Clause) -> Goals:
        return [f"task_{self.task + 1}({clause.scene})"]

    def english(self, names: Names, denied: bool = False) -> str:
        return f"the rule of task {self.task + 1} {'does not hold' if denied else 'holds'}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        rule = truth.rules[self.task]
        assert isinstance(rule, Statement)
        return rule.witnesses(truth)


@construct
class SomeGroup(Statement):
    part: Statement
    share = 0.04

    def argument_bits(self, language: Language) -> float:
        return self.part.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.groups(self.part).max(0)

    def prolog(self, clause: Clause) -> Goals:
        group = clause.new("G")
        return [f"group({clause.scene}, {group})", *self.part.prolog(clause.about(group))]

    def english(self, names: Names, denied: bool = False) -> str:
        return f"there is {'no' if denied else 'a'} group in which {_enclosed(self.part, names)}"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return truth.scenes.present & np.take_along_axis(truth.groups(self.part), truth.scenes.group, 0)


@construct
class EveryGroup(Statement):
    part: Statement
    share = 0.015

    def argument_bits(self, language: Language) -> float:
        return self.part.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return (truth.groups(self.part) == truth.scenes.groups[1]).all(0)

    def prolog(self, clause: Clause) -> Goals:
        group = clause.new("G")
        return [f"forall(group({clause.scene}, {group}), {one_goal(self.part.prolog(clause.about(group)))})"]

    def english(self, names: Names, denied: bool = False) -> str:
        if denied:
            return SomeGroup(negated(self.part)).english(names)
        return f"in every group, {_enclosed(self.part, names)}"


@construct
class Not(Statement):
    part: Statement
    share = 0.08

    def argument_bits(self, language: Language) -> float:
        return self.part.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return ~truth.of(self.part)

    def prolog(self, clause: Clause) -> Goals:
        return negation(self.part.prolog(clause))

    def english(self, names: Names, denied: bool = False) -> str:
        return self.part.english(names, not denied)

    def witnesses(self, truth: Truth) -> np.ndarray:
        return np.zeros_like(truth.scenes.present)


def _enclosed(part: Statement, names: Names, denied: bool = False) -> str:
    """In brackets, if it has parts of its own."""
    inner = part.part if isinstance(part, Not) else part
    text = part.english(names, denied)
    return f"({text})" if isinstance(inner, And | Or | OneOf) else text


def _pointed_at(parts: Iterable[Statement], truth: Truth) -> np.ndarray:
    """A part that is about the whole scene, such as its count, would hide what the others point at."""
    present = truth.scenes.present
    each = [part.witnesses(truth) & truth.of(part) for part in parts]
    some = np.max(
        [np.zeros_like(present), *(pointed & (pointed != present).any(0) for pointed in each)], axis=0
    )
    return np.where(some.max(0), some, np.max([some, *each], axis=0))


@construct
class And(Statement):
    parts: tuple[Statement, ...]
    share = 0.085

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.parts, _PARTS_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return np.all([np.ones(len(truth.scenes), bool), *map(truth.of, self.parts)], axis=0)

    def prolog(self, clause: Clause) -> Goals:
        """A part that searches for objects runs once, so that a later failure does not make it search again."""
        goals = []
        for part in self.parts:
            part_goals = part.prolog(clause)
            goals += (
                [f"once({one_goal(part_goals)})"]
                if isinstance(part, Some | SomeGroup) and len(part_goals) > 1
                else part_goals
            )
        return goals or ["true"]

    def english(self, names: Names, denied: bool = False) -> str:
        if denied:
            return Or(tuple(map(negated, self.parts))).english(names)
        return ", and ".join(_enclosed(part, names) for part in self.parts) or "always"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _pointed_at(self.parts, truth)


@construct
class Or(Statement):
    parts: tuple[Statement, ...]
    share = 0.045

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.parts, _PARTS_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return np.any([np.zeros(len(truth.scenes), bool), *map(truth.of, self.parts)], axis=0)

    def prolog(self, clause: Clause) -> Goals:
        branches = [", ".join(part.prolog(clause)) for part in self.parts]
        return [f"({' ; '.join(branches)})" if branches else "fail"]

    def english(self, names: Names, denied: bool = False) -> str:
        if denied:
            return And(tuple(map(negated, self.parts))).english(names)
        texts = (
            part.english(names) if isinstance(part, And) else _enclosed(part, names) for part in self.parts
        )
        return "; or ".join(texts) or "never"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _pointed_at(self.parts, truth)


@construct
class OneOf(Statement):
    """Exactly one of the two holds."""

    first: Statement
    second: Statement
    share = 0.005

    def argument_bits(self, language: Language) -> float:
        """The order of the two does not matter, which saves a bit."""
        return self.first.bits(language) + self.second.bits(language) - 1

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.of(self.first) != truth.of(self.second)

    def prolog(self, clause: Clause) -> Goals:
        first = ", ".join(self.first.prolog(clause))
        without, second = negation(self.second.prolog(clause))[0], ", ".join(self.second.prolog(clause))
        return [f"({first} -> {without} ; {second})"]

    def english(self, names: Names, denied: bool = False) -> str:
        first, second = _enclosed(self.first, names), _enclosed(self.second, names)
        return f"{first} exactly when {second}" if denied else f"either {first} or {second}, but not both"

    def witnesses(self, truth: Truth) -> np.ndarray:
        return _pointed_at((self.first, self.second), truth)


ALWAYS, NEVER = And(()), Or(())


def negated(statement: Statement) -> Statement:
    return statement.part if isinstance(statement, Not) else Not(statement)


def all_of(statements: Iterable[Statement]) -> Statement:
    parts = tuple(part for each in statements for part in (each.parts if isinstance(each, And) else [each]))
    return parts[0] if len(parts) == 1 else And(parts)


def any_of(statements: Iterable[Statement]) -> Statement:
    parts = tuple(part for each in statements for part in (each.parts if isinstance(each, Or) else [each]))
    return parts[0] if len(parts) == 1 else Or(parts)
