"""What `terms.json` holds: each task's rule, the concepts' names, and a user's own rules."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from trainables.explanations import Verdict
from trainables.rules.grammar.construct import from_json, substituted, to_json
from trainables.rules.grammar.statements import Earlier, Statement
from trainables.rules.grammar.words import Names


class StoredRival(BaseModel):
    rule: Any
    accepts: bool
    """Its answer for the scene. The task's rule gives the other."""
    objects: list[tuple[int, int, list[int]]]
    """The scene: each object's centre, and its concept in each view."""
    facts: str


class TaskRule(BaseModel):
    """The rule of one task or class. It has either `rule` or `written`."""

    task: int
    odds: tuple[float, float]
    """The log-odds that it is right, where it refuses a scene and where it accepts one."""
    errors: int = 0
    samples: int = 0
    held_out: tuple[int, int] = (0, 0)
    """Its errors on validation scenes, and their number."""
    rule: Any = None
    fits: bool = True
    verdict: Verdict | None = None
    """None for a user's rule."""
    beats_chance: bool = True
    is_significant: bool = True
    rivals: list[StoredRival] = []
    usual_nearness: float | None = None
    """For a class: how nearly the scenes of other classes satisfy it, on average."""
    written: str | None = None
    """The Prolog that a user put in its place."""

    @property
    def is_settled(self) -> bool:
        """Whether another search on the same scenes would be of no use."""
        return self.fits or (self.is_significant and not self.errors)

    @property
    def statement(self) -> Statement:
        return from_json(self.rule)


class Knowledge(BaseModel):
    rules: list[TaskRule] = []
    names: dict[str, str] = {}
    """What the user calls concepts."""
    everyday: dict[str, str] = {}
    """What they are called until then."""
    written: list[str] = []
    """The rules of the outputs that a user added."""
    reach: dict[str, list[float]] | None = None
    """By view, how far from each concept an object may lie.

    A model without it takes sizes in pixels, and no object for unknown.
    """

    @property
    def statements(self) -> dict[int, Statement]:
        """By task, the rules that were learned."""
        return {each.task: each.statement for each in self.rules if each.written is None}

    @property
    def lasting_names(self) -> dict[str, str]:
        """Of `everyday`. Sizes are named by rank, and so anew after each task, until a user has written a rule."""
        is_written = bool(self.written) or any(each.written is not None for each in self.rules)
        return {key: name for key, name in self.everyday.items() if is_written or not key.startswith("size_")}

    def rule_of(self, task: int) -> TaskRule | None:
        return next((each for each in self.rules if each.task == task), None)

    def put(self, new: TaskRule) -> None:
        """Rules that called the task's former rule get a copy of it, so that their answers stay."""
        if former := self.statements.get(new.task):
            for each in self.rules:
                _spell_out(each, new.task, former)
        others = (each for each in self.rules if each.task != new.task)
        self.rules = sorted([*others, new], key=lambda each: each.task)

    def aliases(self, identities: Sequence[str]) -> dict[str, str]:
        """From every name that a concept answers to, to its identity. A user's names come last, and win."""
        everyday = {name: identity for identity, name in self.everyday.items()}
        return {
            **{identity: identity for identity in identities},
            **everyday,
            **{name: identity for identity, name in self.names.items()},
        }

    def wording(self, views: Sequence[str], identities: Sequence[Sequence[str]]) -> Names:
        everyday = {
            identity: name for identity, name in self.everyday.items() if name not in self.names.values()
        }
        called = {**everyday, **self.names}
        return Names(views, [[called.get(identity, identity) for identity in view] for view in identities])


def _spell_out(caller: TaskRule, task: int, former: Statement) -> None:
    caller.rivals = [each for each in caller.rivals if not _calls(each.rule, task)]
    if caller.rule is not None:
        caller.rule = to_json(substituted(from_json(caller.rule), Earlier(task), former))


def _calls(stored: Any, task: int) -> bool:
    rule = from_json(stored)
    return substituted(rule, Earlier(task), Earlier(-1)) != rule
