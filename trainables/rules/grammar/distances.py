"""What compares two distances, or places one object between two others. All go by the objects' centres."""

import numpy as np

from trainables.rules.grammar.construct import Language, Truth, construct
from trainables.rules.grammar.properties import Partnered, Property, noun, pair_goals
from trainables.rules.grammar.relations import Relation
from trainables.rules.grammar.statements import Statement
from trainables.rules.grammar.words import Clause, Goals, Names, being, one_goal, with_article

SLACKS = (15, 30, 60, 120)
"""How far from exact it may be, in thousandths of the image."""
_FAR = 1e6


def _slack_bits(slack: int) -> float:
    return min(SLACKS.index(slack) + 1, len(SLACKS) - 1)


def _roughly(slack: int) -> str:
    return "" if slack == SLACKS[0] else f", to within {slack / 10:g}% of the image"


@construct
class Between(Property):
    """It lies on the line between two others."""

    slack: int
    share = 0.012
    library = """between_two(Scene, Slack, A) :-
    once(( other(Scene, A, B), other(Scene, A, C), offset(A, B, X, Y), offset(A, C, U, V), X * U + Y * V < 0,
           (X * V - Y * U) ** 2 =< Slack ** 2 * ((X - U) ** 2 + (Y - V) ** 2) ))."""

    def argument_bits(self, language: Language) -> float:
        return _slack_bits(self.slack)

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.squared_detours <= self.slack**2

    def prolog(self, clause: Clause, a: str) -> Goals:
        return [f"between_two({clause.scene}, {self.slack}, {a})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        return being(f"on the line between two others{_roughly(self.slack)}", plural, denied)


@construct
class Equidistant(Property):
    """It is equally far from two others."""

    slack: int
    share = 0.01
    library = """distance(A, B, D) :- offset(A, B, X, Y), D is sqrt(X ** 2 + Y ** 2).
equidistant(Scene, Slack, A) :-
    once(( other(Scene, A, B), other(Scene, A, C), B \\== C,
           distance(A, B, D), distance(A, C, E), abs(D - E) =< Slack ))."""

    def argument_bits(self, language: Language) -> float:
        return _slack_bits(self.slack)

    def meaning(self, truth: Truth) -> np.ndarray:
        distances = np.sort(np.where(truth.scenes.others, truth.scenes.distances, np.nan), axis=1)
        return np.any(np.diff(distances, axis=1) <= self.slack, axis=1)

    def prolog(self, clause: Clause, a: str) -> Goals:
        return [f"equidistant({clause.scene}, {self.slack}, {a})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        return being(f"equally far from two others{_roughly(self.slack)}", plural, denied)


@construct
class Nearer(Property):
    """Another object with the `first` property is nearer to it than any with the `second`."""

    first: Property
    second: Property
    share = 0.008

    def argument_bits(self, language: Language) -> float:
        return self.first.bits(language) + self.second.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        scenes = truth.scenes
        first, second = (
            scenes.distances.min(1, where=scenes.others & truth.objects((each,)), initial=_FAR)
            for each in (self.first, self.second)
        )
        return first < second

    def prolog(self, clause: Clause, a: str) -> Goals:
        def away(part: Property) -> tuple[Goals, str]:
            b, far = clause.new_object(), clause.new("D")
            return [
                f"other({clause.scene}, {a}, {b})",
                *part.prolog(clause, b),
                f"distance({a}, {b}, {far})",
            ], far

        (first, near), (second, far) = away(self.first), away(self.second)
        return [f"once({one_goal([*first, f'forall({one_goal(second)}, {near} < {far})'])})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        first = self.first.title(names) or with_article(noun((self.first,), names))
        second = self.second.title(names) or f"any {noun((self.second,), names)}"
        return being(f"nearer to {first} than to {second}", plural, denied)


@construct
class EquallyApart(Statement):
    """There are several pairs in the `relation`, and the two objects of each are equally far apart."""

    relation: Relation
    slack: int
    share = 0.005
    library = """equally_apart(Pairs, Slack) :-
    sort(Pairs, [One, Two | More]), findall(D, (member([A, B], [One, Two | More]), distance(A, B, D)), Distances),
    max_list(Distances, Most), min_list(Distances, Least), Most - Least =< Slack."""

    def argument_bits(self, language: Language) -> float:
        return self.relation.bits(language) + _slack_bits(self.slack)

    def meaning(self, truth: Truth) -> np.ndarray:
        pairs, distances = Partnered((self.relation,)).pairs(truth), truth.scenes.distances
        spread = distances.max((0, 1), where=pairs, initial=0) - distances.min(
            (0, 1), where=pairs, initial=_FAR
        )
        return (pairs.sum((0, 1)) > 2) & (spread <= self.slack)

    def prolog(self, clause: Clause) -> Goals:
        (a, b, goals), pair, pairs = pair_goals((self.relation,), clause), clause.new("P"), clause.new("L")
        goals.append(f"msort([{a}, {b}], {pair})")
        return [f"findall({pair}, {one_goal(goals)}, {pairs})", f"equally_apart({pairs}, {self.slack})"]

    def english(self, names: Names, denied: bool = False) -> str:
        pairs = f"the pairs in which one object {self.relation.english(names)} the other"
        return f"{pairs} are {'not ' * denied}equally far apart{_roughly(self.slack)}"
