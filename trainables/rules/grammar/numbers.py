"""Numbers that a scene has. A meaning is [n]."""

from abc import abstractmethod
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Construct, Language, Truth, bits_of_all, construct
from trainables.rules.grammar.measures import measure
from trainables.rules.grammar.properties import (
    ANY_LENGTH,
    MOSTLY_EMPTY,
    RELATIONS_LENGTH,
    Kind,
    Partnered,
    as_list,
    members,
    noun,
    pair_goals,
)
from trainables.rules.grammar.relations import Relation
from trainables.rules.grammar.words import (
    Clause,
    Goals,
    Names,
    atom,
    is_plural,
    one_goal,
    plural_noun,
    spoken,
)


class Number(Construct):
    @abstractmethod
    def prolog(self, clause: Clause, number: str) -> Goals:
        """Goals that bind the variable `number`."""

    @abstractmethod
    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        """What is counted. `general` is the noun for objects of any shape."""

    def title(self, names: Names) -> str | None:
        """What it is called, if it is no count of things."""
        return None


@construct
class Count(Number):
    kind: Kind = ()
    share = 0.72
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
    share = 0.09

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
    share = 0.09

    def argument_bits(self, language: Language) -> float:
        return bits_of_all(self.relations, RELATIONS_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return Partnered(self.relations).pairs(truth).sum((0, 1)) // 2

    def prolog(self, clause: Clause, number: str) -> Goals:
        (a, b, goals), pair = pair_goals(self.relations, clause), clause.new("P")
        return [f"aggregate_all(count, {pair}, {one_goal([*goals, f'msort([{a}, {b}], {pair})'])}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        said = Partnered(self.relations).connection(names, plural=False)
        return f"{'pairs' if plural else 'pair'} in which one object {said} the other"


@construct
class Shared(Number):
    """How many concepts of a view are in every object group."""

    view: int
    share = 0.03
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


@construct
class Sum(Number):
    """Of a measure of whole numbers, over the objects of a kind."""

    measure: str
    kind: Kind = ()
    share = 0.04

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.whole)) + bits_of_all(self.kind, MOSTLY_EMPTY, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return np.rint(measure(self.measure).values(truth.scenes)).sum(0, where=truth.objects(self.kind))

    def prolog(self, clause: Clause, number: str) -> Goals:
        (a, goals), value, whole = members(self.kind, clause), clause.new("V"), clause.new("V")
        goals += [f"measure({a}, {atom(self.measure)}, {value})", f"{whole} is round({value})"]
        values = clause.new("L")
        return [f"findall({whole}, {one_goal(goals)}, {values})", f"sum_list({values}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        whose = f" of the {noun(self.kind, names, plural=True)}" if self.kind else ""
        words = spoken(self.measure)
        return (words if is_plural(words) else plural_noun(words)) + whose

    def title(self, names: Names) -> str:
        return f"the sum of the {self.english(names)}"


@construct
class Chains(Number):
    """How many groups hang together by a relation, one way round or the other. A lone object is one too."""

    relation: Relation
    share = 0.015
    library = """chain_sizes(Scene, Links, Sizes) :-
    findall(Chain, (object(Scene, A), chain([A], Links, Chain)), All), sort(All, Chains),
    findall(Size, (member(Chain, Chains), length(Chain, Size)), Sizes).
chain(Known, Links, Chain) :-
    (   member(A, Known), ( member(A-B, Links) ; member(B-A, Links) ), \\+ memberchk(B, Known)
    ->  chain([B | Known], Links, Chain)
    ;   msort(Known, Chain) )."""

    def argument_bits(self, language: Language) -> float:
        return self.relation.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return ((self.leaders(truth) == truth.scenes.places) & truth.scenes.present).sum(0)

    def leaders(self, truth: Truth) -> np.ndarray:
        """[slots, n] The first object of each one's group."""
        links, leaders = Partnered((self.relation,)).pairs(truth), truth.scenes.places
        while True:
            lower = np.minimum(leaders, np.where(links, leaders[None], len(links)).min(1))
            if (lower == leaders).all():
                return leaders
            leaders = lower

    def sizes(self, clause: Clause) -> tuple[Goals, str]:
        """Goals that bind a variable to the list of the groups' sizes."""
        (a, b, goals), links, sizes = pair_goals((self.relation,), clause), clause.new("L"), clause.new("L")
        return [
            f"findall({a}-{b}, {one_goal(goals)}, {links})",
            f"chain_sizes({clause.scene}, {links}, {sizes})",
        ], sizes

    def prolog(self, clause: Clause, number: str) -> Goals:
        goals, sizes = self.sizes(clause)
        return [*goals, f"length({sizes}, {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        return (
            f"{'groups' if plural else 'group'} in which each object {self.relation.english(names)} the next"
        )


@construct
class LongestChain(Number):
    """How many objects the largest of `Chains` has."""

    relation: Relation
    share = 0.015

    def argument_bits(self, language: Language) -> float:
        return self.relation.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        leaders, present = Chains(self.relation).leaders(truth), truth.scenes.present
        return ((leaders[:, None] == leaders[None]) & present).sum(1).max(0, where=present, initial=0)

    def prolog(self, clause: Clause, number: str) -> Goals:
        goals, sizes = Chains(self.relation).sizes(clause)
        return [*goals, f"max_list([0 | {sizes}], {number})"]

    def english(self, names: Names, plural: bool = True, general: str = "object") -> str:
        return f"{'objects' if plural else 'object'} in the largest {Chains(self.relation).english(names, False)}"
