"""What a rule of release 0.1 could say, and today's grammar cannot. No search proposes them."""

import numpy as np

from trainables.rules.grammar.construct import Truth, construct
from trainables.rules.grammar.properties import Kind, Partnered, goals_of, members, noun
from trainables.rules.grammar.relations import Relation
from trainables.rules.grammar.statements import Some, Statement
from trainables.rules.grammar.words import Clause, Goals, Names, one_goal, with_article
from trainables.rules.scenes import TOLERANCE


@construct
class Straight(Relation):
    """The first object is straight `above` the second, or straight `beside` it on the left."""

    way: str
    share = 0.0

    def meaning(self, truth: Truth) -> np.ndarray:
        across, down = (values[None] - values[:, None] for values in (truth.scenes.x, truth.scenes.y))
        aside, ahead = (across, down) if self.way == "above" else (down, across)
        return (np.abs(aside) <= TOLERANCE) & (ahead > TOLERANCE)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"related({a}, {b}, {self.way})"]

    def english(self, names: Names) -> str:
        return f"is straight {'above' if self.way == 'above' else 'left of'}"


@construct
class Anyhow(Relation):
    """It holds between any two objects."""

    share = 0.0

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.others

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return []

    def english(self, names: Names) -> str:
        return "comes with"


@construct
class TwoPairs(Statement):
    """Two pairs without an object in common. Each is its first object's kind, which ends in `Partnered`."""

    one: Kind
    other: Kind
    share = 0.0

    def meaning(self, truth: Truth) -> np.ndarray:
        """For some pair of the one kind, there are more of the other than those that touch its two objects."""
        one, other = (_pairs(kind, truth) for kind in (self.one, self.other))
        links = other.astype(int) + other.transpose(1, 0, 2)
        degrees = links.sum(0)
        touching = degrees[:, None] + degrees[None] - links
        return (one & (other.sum((0, 1)) > touching)).any((0, 1))

    def prolog(self, clause: Clause) -> Goals:
        partnered, (a, goals), b, rest = (
            _last(self.one),
            members(self.one[:-1], clause),
            clause.new_object(),
            clause.new("R"),
        )
        goals += [f"other({clause.scene}, {a}, {b})", *goals_of(partnered.others, clause, b)]
        goals += [goal for relation in partnered.relations for goal in relation.prolog(clause, a, b)]
        goals += [
            f"subtract({clause.scene}, [{a}, {b}], {rest})",
            *Some(self.other).prolog(clause.about(rest)),
        ]
        return [f"once({one_goal(goals)})"]

    def english(self, names: Names, denied: bool = False) -> str:
        one, other = (with_article(noun(kind, names)) for kind in (self.one, self.other))
        text = f"there is {one}, and among the other objects {other}"
        return f"it is false that ({text})" if denied else text


def _last(kind: Kind) -> Partnered:
    assert isinstance(kind[-1], Partnered)
    return kind[-1]


def _pairs(kind: Kind, truth: Truth) -> np.ndarray:
    """[slots, slots, n]"""
    return _last(kind).partners(truth) & truth.objects(kind[:-1])[:, None]
