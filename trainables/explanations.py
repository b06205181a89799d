"""What a method can show of an image beside its prediction: the objects in it, and the rule that decided."""

from dataclasses import dataclass, field
from enum import StrEnum

from datagen.common.records import Record

UNKNOWN = "unknown"
"""In place of a concept, for an object that is far from all of a view's."""


class Verdict(StrEnum):
    """What the scenes say of the search for one rule."""

    SUPPORTED = "well supported"
    TOO_FEW = "too few scenes to tell"
    NO_RULE = "no rule found"


@dataclass(frozen=True)
class SeenObject:
    """One object of an image."""

    number: int
    box: tuple[int, ...]
    """Left, top, right and bottom, in thousandths of the image's longer side."""
    concepts: dict[str, str]
    """By view. It is `unknown` where the object is far from every concept."""


class RivalSummary(Record):
    """Another rule that explains the training data about as well."""

    english: str
    """The rival in words."""
    prolog: str
    """The rival as clauses."""
    scene: str
    """A scene on which it and the rule disagree, in words."""
    facts: str
    """That scene as a Prolog term."""
    accepts: bool
    """The rival's answer for it."""


class RuleSummary(Record):
    """The rule of one task or class. A model's `rules.json` lists them."""

    task: int
    """Counted from 0."""
    english: str
    """The rule in words."""
    prolog: str
    """The rule as clauses. It is empty where no rule does better than chance."""
    verdict: Verdict | None = None
    """How far it can be trusted."""
    fits: bool
    """Whether it is well supported."""
    errors: int
    """How many training scenes it gets wrong."""
    samples: int
    """Of how many."""
    rivals: list[RivalSummary] | None = None
    """Other rules that explain those about as well."""


@dataclass(frozen=True)
class Ruling:
    """One rule on one scene."""

    english: str
    prolog: str
    satisfying: list[int]
    """The numbers of the objects that make a learned rule true."""
    facts: str
    """The scene as a Prolog term."""
    rivals: list[RivalSummary] = field(default_factory=list)
