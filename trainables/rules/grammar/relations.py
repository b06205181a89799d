"""Relations between two objects. A meaning is [slots, slots, n], with the first object on the first axis."""

from abc import abstractmethod
from math import log2

import numpy as np

from datagen.features.objects.spec import INSIDE, LIKENESSES, TOUCHING
from trainables.rules.grammar.construct import Construct, Language, Truth, construct
from trainables.rules.grammar.measures import measure
from trainables.rules.grammar.words import Clause, Goals, Names, atom, listed, negation, spoken
from trainables.rules.scenes import TOLERANCE

DISTANCES = tuple(round(30 * 1.12**step) for step in range(30))
"""In thousandths of the image."""
_GAP = 10


class Relation(Construct):
    """Its meaning may be anything for an empty slot, or for an object and itself."""

    @abstractmethod
    def prolog(self, clause: Clause, a: str, b: str) -> Goals: ...

    @abstractmethod
    def english(self, names: Names) -> str:
        """What stands between the two objects, from the verb on."""

    def partner(self) -> str | None:
        """If it gives an object one partner, what that is called."""
        return None


def _equal(values: np.ndarray) -> np.ndarray:
    return values[:, None] == values[None]


def views_bits(views: tuple[int, ...], language: Language) -> float:
    """One view is twice as likely as several."""
    count = len(language.views)
    return log2(1.5 * count) if len(views) == 1 else log2(3 * (2**count - count - 1))


@construct
class Same(Relation):
    """In each of some views."""

    views: tuple[int, ...]
    share = 0.24
    library = "same(View, A, B) :- related(A, B, same(View))."

    def argument_bits(self, language: Language) -> float:
        return views_bits(self.views, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return np.all([_equal(truth.scenes.concepts[view]) for view in self.views], axis=0)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"same({clause.names.views[view]}, {a}, {b})" for view in self.views]

    def english(self, names: Names) -> str:
        return f"has the same {listed([names.views[view] for view in self.views])} as"


@construct
class Differs(Relation):
    """In any of some views."""

    views: tuple[int, ...]
    share = 0.165

    def argument_bits(self, language: Language) -> float:
        return views_bits(self.views, language)

    def meaning(self, truth: Truth) -> np.ndarray:
        return ~truth.of(Same(self.views))

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return negation(Same(self.views).prolog(clause, a, b))

    def english(self, names: Names) -> str:
        return f"has another {listed([names.views[view] for view in self.views], 'or')} than"


@construct
class Exceeds(Relation):
    """It has more of a measure, or else less."""

    measure: str
    more: bool
    share = 0.19

    def argument_bits(self, language: Language) -> float:
        return log2(2 * len(language.measures))

    def meaning(self, truth: Truth) -> np.ndarray:
        values = measure(self.measure).values(truth.scenes)
        return values[:, None] > values[None] if self.more else values[:, None] < values[None]

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        if named := measure(self.measure).predicates:
            return [f"{named[self.more]}({a}, {b})"]
        return [f"{'more' if self.more else 'less'}({atom(self.measure)}, {a}, {b})"]

    def english(self, names: Names) -> str:
        return measure(self.measure).comparatives[self.more]


@construct
class Equal(Relation):
    """In a measure of whole numbers."""

    measure: str
    share = 0.025
    library = "equal(Measure, A, B) :- measure(A, Measure, U), measure(B, Measure, V), U =:= V."

    def argument_bits(self, language: Language) -> float:
        return log2(len(language.whole))

    def meaning(self, truth: Truth) -> np.ndarray:
        return _equal(measure(self.measure).values(truth.scenes))

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"equal({atom(self.measure)}, {a}, {b})"]

    def english(self, names: Names) -> str:
        return f"has the same {spoken(self.measure)} as"


@construct
class Like(Relation):
    """Their silhouettes match, whether or not any concept holds them. Mirroring includes turning."""

    scaled: bool = False
    motion: int = 0
    """0 as they lie, 1 after turning, and 2 after mirroring too."""
    share = 0.045

    def argument_bits(self, language: Language) -> float:
        """The fewer freedoms, the likelier."""
        return -log2((0.4 if self.scaled else 0.6) * (0.5, 0.3, 0.2)[self.motion])

    @property
    def fact(self) -> str:
        return LIKENESSES[3 * self.scaled + self.motion]

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.own(self.fact)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"holds({self.fact}, {a}, {b})"]

    def english(self, names: Names) -> str:
        freedoms = ["size"] * self.scaled + ["turning", "mirroring"][: self.motion]
        return (
            f"has the same outline, up to {listed(freedoms)}, as" if freedoms else "has the same outline as"
        )


@construct
class Near(Relation):
    distance: int
    share = 0.11
    library = "near(Distance, A, B) :- related(A, B, near(Distance))."

    def argument_bits(self, language: Language) -> float:
        return log2(len(DISTANCES))

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.squared_distances <= self.distance**2

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"near({self.distance}, {a}, {b})"]

    def english(self, names: Names) -> str:
        return f"is within {self.distance / 10:.0f}% of the image from"


@construct
class Far(Relation):
    distance: int
    share = 0.02

    def argument_bits(self, language: Language) -> float:
        return log2(len(DISTANCES))

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.squared_distances > self.distance**2

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return negation(Near(self.distance).prolog(clause, a, b))

    def english(self, names: Names) -> str:
        return f"is over {self.distance / 10:.0f}% of the image away from"


@construct
class Nearest(Relation):
    """No third object is nearer to the first than the second is."""

    share = 0.02
    library = """nearest(Scene, A, B) :-
    offset(A, B, X, Y), \\+ (other(Scene, A, C), offset(A, C, U, V), U ** 2 + V ** 2 < X ** 2 + Y ** 2)."""

    def meaning(self, truth: Truth) -> np.ndarray:
        distances = truth.scenes.squared_distances
        return distances == distances.min(1, where=truth.scenes.others, initial=10**9, keepdims=True)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"nearest({clause.scene}, {a}, {b})"]

    def english(self, names: Names) -> str:
        return "has as its nearest neighbour"

    def partner(self) -> str:
        return "its nearest neighbour"


@construct
class Touches(Relation):
    """Their outlines, or without silhouettes their boxes, leave a gap of at most 1% of the image."""

    share = 0.02
    library = f"""touches(A, B) :- fact(A, relation({TOUCHING}, _)), !, holds({TOUCHING}, A, B).
touches(A, B) :-
    box(A, L, T, R, D), box(B, L1, T1, R1, D1), max(max(L - R1, L1 - R), max(T - D1, T1 - D)) =< {_GAP}."""

    def meaning(self, truth: Truth) -> np.ndarray:
        if TOUCHING in truth.scenes.own_tables:
            return truth.scenes.own(TOUCHING)
        left, top, right, bottom = truth.scenes.box
        reaches = (left[:, None] - right[None] <= _GAP) & (top[:, None] - bottom[None] <= _GAP)
        return reaches & reaches.transpose(1, 0, 2)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"touches({a}, {b})"]

    def english(self, names: Names) -> str:
        return "touches"


@construct
class Inside(Relation):
    """By their silhouettes, or without those by their boxes."""

    share = 0.01
    library = f"""inside(A, B) :- fact(A, relation({INSIDE}, _)), !, holds({INSIDE}, A, B).
inside(A, B) :- box(A, L, T, R, D), box(B, L1, T1, R1, D1), L >= L1, T >= T1, R =< R1, D =< D1."""

    def meaning(self, truth: Truth) -> np.ndarray:
        if INSIDE in truth.scenes.own_tables:
            return truth.scenes.own(INSIDE)
        left, top, right, bottom = truth.scenes.box
        return np.all([edge[:, None] >= edge[None] for edge in (left, top, -right, -bottom)], axis=0)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"inside({a}, {b})"]

    def english(self, names: Names) -> str:
        return "is inside"


@construct
class Contains(Relation):
    share = 0.01

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.of(Inside()).transpose(1, 0, 2)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return Inside().prolog(clause, b, a)

    def english(self, names: Names) -> str:
        return "contains"


@construct
class Aligned(Relation):
    """Their centres lie in one `row` or `column`."""

    line: str
    share = 0.035
    library = f"""aligned(row, A, B) :- offset(A, B, _, Y), abs(Y) =< {TOLERANCE}.
aligned(column, A, B) :- offset(A, B, X, _), abs(X) =< {TOLERANCE}."""

    def argument_bits(self, language: Language) -> float:
        return 1.0

    def meaning(self, truth: Truth) -> np.ndarray:
        values = truth.scenes.y if self.line == "row" else truth.scenes.x
        return np.abs(values[:, None] - values[None]) <= TOLERANCE

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"aligned({self.line}, {a}, {b})"]

    def english(self, names: Names) -> str:
        return f"is in one {self.line} with"


@construct
class Adjacent(Relation):
    """In the line, the second object comes right after the first, or else right before."""

    after: bool
    share = 0.03
    library = "just_before(Scene, A, B) :- line(Scene, Line), nextto(A, B, Line)."

    def argument_bits(self, language: Language) -> float:
        return 1.0

    def meaning(self, truth: Truth) -> np.ndarray:
        places = truth.scenes.places
        return places[:, None] + (1 if self.after else -1) == places[None]

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        first, second = (a, b) if self.after else (b, a)
        return [f"just_before({clause.scene}, {first}, {second})"]

    def english(self, names: Names) -> str:
        return f"comes just {'before' if self.after else 'after'}"

    def partner(self) -> str:
        return f"the object just {'after' if self.after else 'before'} it"


@construct
class Opposite(Relation):
    """The two are equally far from the two ends of the line."""

    share = 0.035

    def meaning(self, truth: Truth) -> np.ndarray:
        return truth.scenes.mirror[:, None] == truth.scenes.places[None]

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"opposite({clause.scene}, {a}, {b})"]

    def english(self, names: Names) -> str:
        return "is in the mirrored place of"

    def partner(self) -> str:
        return "the object as far from the line's other end"


@construct
class Grouped(Relation):
    share = 0.01
    library = "grouped(object(_, _, _, Group, _), object(_, _, _, Group, _))."

    def meaning(self, truth: Truth) -> np.ndarray:
        return _equal(truth.scenes.group)

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        return [f"grouped({a}, {b})"]

    def english(self, names: Names) -> str:
        return "is in one group with"


@construct
class OwnRelation(Relation):
    """A user's, as it is written or else `backwards`."""

    name: str
    backwards: bool
    share = 0.035
    library = """holds(Name, A, object(Number, _, _, _, _)) :-
    fact(A, relation(Name, Others)), memberchk(Number, Others)."""

    def argument_bits(self, language: Language) -> float:
        """The way in which it is written reads better, and so wins a tie."""
        return log2(len(language.relations) / (0.45 if self.backwards else 0.55))

    def meaning(self, truth: Truth) -> np.ndarray:
        values = truth.scenes.own(self.name)
        return values.transpose(1, 0, 2) if self.backwards else values

    def prolog(self, clause: Clause, a: str, b: str) -> Goals:
        first, second = (b, a) if self.backwards else (a, b)
        return [f"holds({atom(self.name)}, {first}, {second})"]

    def english(self, names: Names) -> str:
        return f"has {spoken(self.name)} it" if self.backwards else f"is {spoken(self.name)}"
