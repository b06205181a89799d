"""The numbers that an object has. Each gives two relations and two superlatives, with no further code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datagen.features.objects.spec import UNITS
from trainables.rules.grammar.words import is_plural, spoken, with_article
from trainables.rules.scenes import Scenes


@dataclass(frozen=True)
class Measure:
    """In each pair of words, the first is for less and the second for more."""

    values: Callable[[Scenes], np.ndarray]
    prolog: str
    """A goal that gives `V` for the object `A`."""
    comparatives: tuple[str, str]
    superlatives: tuple[str, str]
    """With a place for the noun."""
    predicates: tuple[str, str] | None = None
    """The two relations' own names in Prolog."""
    view: str | None = None
    """To forbid this view is to forbid the measure too."""
    amount: str = ""
    """What an object has, with a place for a bound such as `at least 3`."""
    levels: tuple[float, ...] = ()
    """Those that it is compared with, where they do not come from the scenes."""


def _longer_side(scenes: Scenes) -> np.ndarray:
    left, top, right, bottom = scenes.box
    return np.maximum(right - left, bottom - top)


MEASURES = {
    "x": Measure(
        lambda scenes: scenes.x,
        "arg(2, A, V)",
        ("is left of", "is right of"),
        ("leftmost {}", "rightmost {}"),
        ("left_of", "right_of"),
    ),
    "y": Measure(
        lambda scenes: scenes.y,
        "arg(3, A, V)",
        ("is above", "is below"),
        ("highest {}", "lowest {}"),
        ("above", "below"),
    ),
    "size": Measure(
        _longer_side,
        "box(A, Left, Top, Right, Bottom), V is max(Right - Left, Bottom - Top)",
        ("is smaller than", "is larger than"),
        ("smallest {}", "largest {}"),
        ("smaller", "larger"),
        view="size",
    ),
    "area": Measure(
        lambda scenes: scenes.table("area"),
        "fact(A, area(V))",
        ("has less area than", "has more area than"),
        ("{} with the least area", "{} with the most area"),
        view="size",
    ),
    "off_centre": Measure(
        lambda scenes: (scenes.from_middle**2).sum(0),
        "from_middle(A, X, Y), V is X ** 2 + Y ** 2",
        ("is nearer to the centre than", "is further from the centre than"),
        ("most central {}", "outermost {}"),
    ),
}


_OF_THINGS, _OF_AN_AMOUNT = ("fewer", "more", "fewest", "most"), ("a lower", "a higher", "lowest", "highest")


def _of_facts(name: str, **changes: Any) -> Measure:
    words = spoken(name).replace("{", "{{").replace("}", "}}")
    less, more, least, most = _OF_THINGS if is_plural(words) else _OF_AN_AMOUNT
    usual = Measure(
        lambda scenes: scenes.own(name),
        "",
        (f"has {less} {spoken(name)} than", f"has {more} {spoken(name)} than"),
        (f"{{}} with the {least} {words}", f"{{}} with the {most} {words}"),
        amount=f"{{}} {words}" if is_plural(words) else f"{with_article(words)} of {{}}",
    )
    return replace(usual, **changes)


OF_OUTLINES = {
    "elongation": _of_facts("elongation", view="shape", levels=(1.15, 1.3, 1.5, 1.8, 2.2, 3, 4, 6)),
    "convexity": _of_facts("convexity", view="shape", levels=(0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98)),
    "corners": _of_facts("corners", view="shape", levels=(1, 2, 3, 4, 5, 6, 7, 8)),
    "gap": _of_facts(
        "gap",
        comparatives=("has a narrower gap around it than", "has a wider gap around it than"),
        superlatives=("{} with the narrowest gap around it", "{} with the widest gap around it"),
        amount="a gap of {}% of the image to the nearest outline",
        levels=(2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30),
    ),
}


def measure(name: str) -> Measure:
    """A built-in one, or else one of a table, a view or a user."""
    return MEASURES.get(name) or OF_OUTLINES.get(name) or _of_facts(name)


def library() -> str:
    lines = [
        "fact(object(_, _, _, _, Facts), Fact) :- memberchk(Fact, Facts).",
        "box(A, Left, Top, Right, Bottom) :- fact(A, box(Left, Top, Right, Bottom)).",
        "frame(A, Width, Height) :-",
        f"    ( fact(A, frame(W, H)) -> Width = W, Height = H ; Width = {UNITS}, Height = {UNITS} ).",
        "from_middle(A, Across, Down) :-",
        "    A = object(_, X, Y, _, _), frame(A, W, H), Across is X - (W + 1) // 2, Down is Y - (H + 1) // 2.",
        *(f"measure(A, {name}, V) :- {each.prolog}." for name, each in MEASURES.items()),
        "measure(A, Name, V) :- fact(A, measure(Name, V)).",
        "less(Measure, A, B) :- measure(A, Measure, U), measure(B, Measure, V), U < V.",
        "more(Measure, A, B) :- less(Measure, B, A).",
    ]
    for name, each in MEASURES.items():
        if each.predicates:
            less, more = each.predicates
            lines += [f"{less}(A, B) :- less({name}, A, B).", f"{more}(A, B) :- more({name}, A, B)."]
    return "\n".join(lines)
