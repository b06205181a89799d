"""Properties of an object. A meaning is [slots, n]. A kind is all the objects that have some properties."""

from abc import abstractmethod
from collections.abc import Sequence
from math import log2

import numpy as np

from trainables.rules.grammar.construct import Construct, Language, Truth, bits_of_all, construct
from trainables.rules.grammar.measures import measure
from trainables.rules.grammar.relations import Relation
from trainables.rules.grammar.words import (
    Clause,
    Goals,
    Names,
    atom,
    being,
    denial,
    in_words,
    listed,
    negation,
    one_goal,
    plural_noun,
    pronouns,
    spoken,
    verb_phrase,
    with_article,
)

PLACES = {1: "first", -1: "last", 2: "second", -2: "second to last", 3: "third", -3: "third to last"}
SIDES = ("left", "right", "upper", "lower")
BOUNDS = {"at least": (np.greater_equal, ">="), "under": (np.less, "<"), "exactly": (np.equal, "=:=")}
_DENIED = {"at least": "under", "under": "at least", "exactly": "other than"}
ANY_LENGTH = (0.5, 0.33, 0.12, 0.025)
"""The shares of kinds with 0, 1, 2... properties."""
SOME_LENGTH = (0.01, 0.52, 0.33, 0.07)
MOSTLY_EMPTY = (0.8, 0.1)
RELATIONS_LENGTH = (0.001, 0.6, 0.31, 0.044)


class Property(Construct):
    """Its meaning may be anything for an empty slot."""

    @abstractmethod
    def prolog(self, clause: Clause, a: str) -> Goals: ...

    @abstractmethod
    def english(self, names: Names, plural: bool, denied: bool) -> str:
        """What is said of the object, from the verb on."""

    def title(self, names: Names) -> str | None:
        """If it picks out one object, what that is called."""
        return None

    def list_item(self, names: Names) -> str | None:
        """Its form in the lists that `some/2` and its kin take, if it has one."""
        return None


Kind = tuple[Property, ...]


@construct
class Has(Property):
    """A discovered concept. A shape is said as a noun, and any other as an adjective."""

    view: int
    concept: int
    share = 0.48

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.views) * len(language.concepts[self.view]))

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.concepts[self.view] == self.concept

    def prolog(self, clause: Clause, a: str) -> Goals:
        return [f"has({a}, {self.list_item(clause.names)})"]

    def list_item(self, names: Names) -> str:
        return atom(self.word(names))

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        word = self.word(names)
        if self.is_noun(names):
            word = plural_noun(word) if plural else with_article(word)
        return being(word, plural, denied)

    def word(self, names: Names) -> str:
        return names.concepts[self.view][self.concept]

    def is_noun(self, names: Names) -> bool:
        return names.views[self.view] == "shape"


@construct
class Lacks(Property):
    part: Property
    share = 0.09

    def argument_bits(self, language: Language) -> float:
        return self.part.bits(language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return ~truth.of(self.part)

    def prolog(self, clause: Clause, a: str) -> Goals:
        return negation(self.part.prolog(clause, a))

    def list_item(self, names: Names) -> str | None:
        item = self.part.list_item(names)
        return f"not({item})" if item else None

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        return self.part.english(names, plural, not denied)


@construct
class InHalf(Property):
    """Of its own image."""

    side: str
    share = 0.035
    library = """half(A, left) :- from_middle(A, X, _), X < 0.
half(A, right) :- from_middle(A, X, _), X >= 0.
half(A, upper) :- from_middle(A, _, Y), Y < 0.
half(A, lower) :- from_middle(A, _, Y), Y >= 0."""

    def argument_bits(self, language: Language) -> float:
        return log2(len(SIDES))

    def meaning(self, truth: Truth) -> np.ndarray:
        across, down = truth.scenes.from_middle
        values = across if self.side in ("left", "right") else down
        return values < 0 if self.side in ("left", "upper") else values >= 0

    def prolog(self, clause: Clause, a: str) -> Goals:
        return [f"half({a}, {self.side})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        return being(f"in the {self.side} half", plural, denied)


@construct
class InPlace(Property):
    """In the line. 1 is the first place, and -1 the last."""

    place: int
    share = 0.09
    library = """place(Scene, A, Place) :-
    line(Scene, Line), length(Line, Count), nth1(Index, Line, A), ( Place = Index ; Place is Index - Count - 1 )."""

    def argument_bits(self, language: Language) -> float:
        return 1.0 + abs(self.place)

    def meaning(self, truth: Truth) -> np.ndarray:
        scenes = truth.scenes
        return scenes.places == (self.place - 1 if self.place > 0 else scenes.count + self.place)

    def prolog(self, clause: Clause, a: str) -> Goals:
        return [f"place({clause.scene}, {a}, {self.place})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        return being(self.title(names), plural, denied)

    def title(self, names: Names) -> str:
        return f"the {PLACES[self.place]} object"


@construct
class Extreme(Property):
    """Among the objects of a kind, it has the most of a measure, or else the least. Rank 2 is the runner-up."""

    measure: str
    most: bool
    among: Kind = ()
    rank: int = 1
    share = 0.075
    library = """least(Scene, Kind, Measure, Rank, A) :-
    is_a(A, Kind), aggregate_all(count, (object(Scene, B), is_a(B, Kind), less(Measure, B, A)), N),
    Rank is N + 1.
most(Scene, Kind, Measure, Rank, A) :-
    is_a(A, Kind), aggregate_all(count, (object(Scene, B), is_a(B, Kind), more(Measure, B, A)), N),
    Rank is N + 1."""

    def argument_bits(self, language: Language) -> float:
        rank = -log2(0.9 if self.rank == 1 else 0.1)
        return log2(2 * len(language.measures)) + rank + bits_of_all(self.among, MOSTLY_EMPTY, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        values, among = measure(self.measure).values(truth.scenes), truth.objects(self.among)
        ahead = values[None] > values[:, None] if self.most else values[None] < values[:, None]
        return among & ((ahead & among[None]).sum(1) == self.rank - 1)

    def prolog(self, clause: Clause, a: str) -> Goals:
        name, among = "most" if self.most else "least", as_list(self.among, clause.names)
        return [f"{name}({clause.scene}, {among}, {atom(self.measure)}, {self.rank}, {a})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        title = self.title(names)
        if not self.among and title.startswith("the object with "):
            return (denial if denied else verb_phrase)(
                f"has {title.removeprefix('the object with ')}", plural
            )
        return being(title, plural, denied)

    def title(self, names: Names) -> str:
        best = measure(self.measure).superlatives[self.most].format(noun(self.among, names))
        if self.rank == 1:
            return f"the {best}"
        return (
            f"the {best.replace('with the', 'with the second', 1)}"
            if "with the" in best
            else f"the second {best}"
        )


@construct
class Partnered(Property):
    """It stands in all the `relations` to at least `least` other objects of a kind."""

    relations: tuple[Relation, ...]
    others: Kind = ()
    least: int = 1
    share = 0.145
    library = "other(Scene, A, B) :- object(Scene, B), B \\== A."

    def argument_bits(self, language: Language) -> float:
        least = -log2(0.88) if self.least == 1 else self.least + 2.1
        relations = bits_of_all(self.relations, RELATIONS_LENGTH, language)
        return least + relations + bits_of_all(self.others, ANY_LENGTH, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        partners = self.partners(truth)
        return partners.max(1) if self.least == 1 else partners.sum(1) >= self.least

    def partners(self, truth: Truth) -> np.ndarray:
        """[slots, slots, n]"""
        partners = truth.scenes.others & truth.objects(self.others)[None]
        for relation in self.relations:
            partners &= truth.of(relation)
        return partners

    def pairs(self, truth: Truth) -> np.ndarray:
        """[slots, slots, n] The partners, one way round or the other."""
        partners = self.partners(truth)
        return partners | partners.transpose(1, 0, 2)

    def prolog(self, clause: Clause, a: str) -> Goals:
        b = clause.new_object()
        goals = [f"other({clause.scene}, {a}, {b})", *goals_of(self.others, clause, b)]
        goals += [goal for relation in self.relations for goal in relation.prolog(clause, a, b)]
        if self.least == 1:
            return goals
        number = clause.new("N")
        return [f"aggregate_all(count, {b}, {one_goal(goals)}, {number})", f"{number} >= {self.least}"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        if len(self.relations) > 1 and self.least == 1 and not (denied or self.others):
            for relation in self.relations:
                if partner := relation.partner():
                    rest = Partnered(tuple(each for each in self.relations if each != relation))
                    return f"{rest.connection(names, plural)} {pronouns(partner, plural)}"
        if (
            denied
            and len(self.relations) == len(self.others) == self.least == 1
            and self.others[0].title(names)
        ):
            return f"{denial(self.connection(names, False), plural)} {self.others[0].title(names)}"
        return f"{self.connection(names, plural)} {self._whom(names, denied)}"

    def connection(self, names: Names, plural: bool) -> str:
        """The words between the object and its partner."""
        phrases = [pronouns(verb_phrase(each.english(names), plural), plural) for each in self.relations]
        return phrases[0] if len(phrases) == 1 else f"{', and '.join(phrases)},"

    def _whom(self, names: Names, denied: bool) -> str:
        if self.least > 1:
            amount = "fewer than" if denied else "at least"
            return f"{amount} {in_words(self.least)} other {noun(self.others, names, plural=True)}"
        if denied:
            return f"no other {noun(self.others, names)}"
        if len(self.others) == 1 and (title := self.others[0].title(names)):
            return title
        return with_article(noun(self.others, names)) if self.others else "another object"


@construct
class Level(Property):
    """A measure against a value."""

    measure: str
    bound: str
    """One of `BOUNDS`."""
    value: float
    share = 0.03

    def argument_bits(self, language: Language) -> float:
        levels = dict(language.levels)
        return log2(len(levels) * len(BOUNDS) * len(levels[self.measure]))

    def meaning(self, truth: Truth) -> np.ndarray:
        return BOUNDS[self.bound][0](measure(self.measure).values(truth.scenes), self.value)

    def prolog(self, clause: Clause, a: str) -> Goals:
        value = clause.new("V")
        sign, level = BOUNDS[self.bound][1], np.format_float_positional(self.value, trim="-")
        return [f"measure({a}, {atom(self.measure)}, {value})", f"{value} {sign} {level}"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        bound = _DENIED[self.bound] if denied else self.bound
        return verb_phrase(f"has {measure(self.measure).amount.format(f'{bound} {self.value:g}')}", plural)


@construct
class OwnProperty(Property):
    """A user's."""

    name: str
    share = 0.025
    library = "holds(Name, A) :- fact(A, property(Name))."

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.properties))

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.own(self.name)

    def prolog(self, clause: Clause, a: str) -> Goals:
        return [f"holds({atom(self.name)}, {a})"]

    def english(self, names: Names, plural: bool, denied: bool) -> str:
        return being(spoken(self.name), plural, denied)


def lacking(part: Property) -> Property:
    return part.part if isinstance(part, Lacks) else Lacks(part)


def goals_of(kind: Kind, clause: Clause, a: str) -> Goals:
    return [goal for part in kind for goal in part.prolog(clause, a)]


def members(kind: Kind, clause: Clause) -> tuple[str, Goals]:
    """A new variable, and the goals that bind it to each object of the kind."""
    a = clause.new_object()
    return a, [f"object({clause.scene}, {a})", *goals_of(kind, clause, a)]


def pair_goals(relations: Sequence[Relation], clause: Clause) -> tuple[str, str, Goals]:
    """Two new variables, and the goals that bind them to each two objects that stand in all the `relations`."""
    a, b = clause.new_object(), clause.new_object()
    goals = [f"object({clause.scene}, {a})", f"other({clause.scene}, {a}, {b})"]
    return a, b, goals + [goal for relation in relations for goal in relation.prolog(clause, a, b)]


def as_list(kind: Kind, names: Names) -> str | None:
    """The kind as a Prolog list, if it has only concepts."""
    items = [item for part in kind if (item := part.list_item(names))]
    return f"[{', '.join(items)}]" if len(items) == len(kind) else None


def noun(kind: Kind, names: Names, plural: bool = False, general: str = "object") -> str:
    """Without an article, as in `red triangles that are above a square`."""
    concepts = [part for part in kind if isinstance(part, Has)]
    nouns = [part for part in concepts if part.is_noun(names)][:1]
    adjectives = sorted((part for part in concepts if not part.is_noun(names)), key=lambda part: -part.view)
    head = nouns[0].word(names) if nouns else general if adjectives else "object"
    text = " ".join([*(part.word(names) for part in adjectives), plural_noun(head) if plural else head])
    rest = [part for part in kind if part not in (*nouns, *adjectives)]
    return f"{text} that {said_of(rest, names, plural)}" if rest else text


def said_of(parts: Sequence[Property], names: Names, plural: bool = False) -> str:
    """From the verb on, as in `is a red triangle and is above a square`."""
    concepts = tuple(part for part in parts if isinstance(part, Has))
    if len(concepts) < 2 or not any(part.is_noun(names) for part in concepts):
        return listed([part.english(names, plural, False) for part in parts])
    what = noun(concepts, names, plural)
    phrases = [being(what if plural else with_article(what), plural, False)]
    return listed(phrases + [part.english(names, plural, False) for part in parts if part not in concepts])
