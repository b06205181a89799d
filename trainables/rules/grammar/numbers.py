"""Numbers that a scene has. A meaning is [n]."""

from abc import abstractmethod
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Construct, Language, Truth, bits_of_all, construct
from trainables.rules.grammar.properties import (
    ANY_LENGTH,
    MOSTLY_EMPTY,
    RELATIONS_LENGTH,
    Kind,
    Partnered,
    as_list,
    members,
    noun,
)
from trainables.rules.grammar.relations import Relation
from trainables.rules.grammar.words import Clause, Goals, Names, one_goal, plural_noun


class Number(Construct):
    @abstractmethod
    def prolog(self, clause: Clause, number: str) -> Goals:
        """Goals that bind the variable `number`."""

    @abstractmethod
    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        """What is counted. `general` is the noun for objects of any shape."""


@construct
class Count(Number):
    kind: Kind = ()
    share = 0.76
    library = "how_many(Scene, Kind, N) :- aggregate_all(count, A, (object(Scene, A), is_a(A, Kind)), N)."

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.kind, ANY_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.objects(self.kind).sum(0)

    def prolog(self, clause: Clause, number: str) -> Goals:
        if plain := as_list(self.kind, clause.names):
            return [f"how_many({clause.scene}, {plain}, {number})"]
        a, goals = members(self.kind, clause)
        return [f"aggregate_all(count, {a}, {one_goal(goals)}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        return noun(self.kind, names, plural, general)


def _concepts_among(truth: Truth, view: int, kind: Kind = ()) -> np.ndarray:
    """[concepts, n] Whether some object of the kind has each. The first stands for an unknown one."""
    concepts = truth.scenes.concepts[view]
    every = np.arange(-1, concepts.max(initial=-1) + 1)[:, None, None]
    return ((concepts == every) & truth.objects(kind)).any(1)


@construct
class Variety(Number):
    """How many concepts of a view the objects of a kind have."""

    view: int
    kind: Kind = ()
    share = 0.1

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.views)) + bits_of_all(self.kind, MOSTLY_EMPTY, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return _concepts_among(truth, self.view, self.kind).sum(0)

    def prolog(self, clause: Clause, number: str) -> Goals:
        (a, goals), concept = members(self.kind, clause), clause.new("C")
        goals.append(f"concept({a}, {clause.names.views[self.view]}, {concept})")
        return [f"aggregate_all(count, {concept}, {one_goal(goals)}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        view = plural_noun(names.views[self.view]) if plural else names.views[self.view]
        return f"{view} of {noun(self.kind, names, plural=True)}" if self.kind else view


@construct
class Pairs(Number):
    """How many pairs of objects stand in all the `relations`, one way round or the other."""

    relations: tuple[Relation, ...]
    share = 0.1

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.relations, RELATIONS_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        partners = Partnered(self.relations).partners(truth)
        return (partners | partners.transpose(1, 0, 2)).sum((0, 1)) // 2

    def prolog(self, clause: Clause, number: str) -> Goals:
        a, b, pair = clause.new_object(), clause.new_object(), clause.new("P")
        goals = [f"object({clause.scene}, {a})", f"other({clause.scene}, {a}, {b})"]
        goals += [goal for relation in self.relations for goal in relation.prolog(clause, a, b)]
        return [f"aggregate_all(count, {pair}, {one_goal([*goals, f'msort([{a}, {b}], {pair})'])}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        said = Partnered(self.relations).connection(names, plural=False)
        return f"{'pairs' if plural else 'pair'} in which one object {said} the other"


@construct
class Shared(Number):
    """How many concepts of a view are in every object group."""

    view: int
    share = 0.04
    library = """shared(Scene, View, N) :-
    aggregate_all(count, C, (
        object(Scene, A), concept(A, View, C), forall(group(Scene, G), (object(G, B), concept(B, View, C)))
    ), N)."""

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.views))

    def meaning(self, truth: Truth) -> np.ndarray:
        exist = truth.scenes.groups[1]
        found = _concepts_among(truth.within_groups, self.view).reshape(-1, *exist.shape)
        return ((found | ~exist).all(1) & exist.any(0)).sum(0)

    def prolog(self, clause: Clause, number: str) -> Goals:
        return [f"shared({clause.scene}, {clause.names.views[self.view]}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        return f"{Variety(self.view).english(names, plural)} that all groups share"
