"""What each term of a released rule means. A term is a tuple: its name, and then its arguments.

Of a scene, or of a group within one:

    and, or (terms); not (term)       count (low, high or None); odd         layout (name)
    some, every (of an object)        at_least (n, of an object)             at (place from 1 or -1, of an object)
    alike, varied (view)              mirrored (views, `and` or `or`)        task (the number of an earlier one)
    some_pair, each_paired (of two)   two_pairs (of two, of two)
    some_group, every_group (term)    groups_share (view)

Of an object: has (view, concept); place (as for `at`).
Of two: first, second (of an object); same (view); near (distance); above; beside.
`and` and `not` serve on each level.
"""

from collections.abc import Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np

from trainables.rules.scenes import TOLERANCE, Scenes

Term = tuple[Any, ...]
TRUE: Term = ("and",)
FALSE: Term = ("or",)


def negated(term: Term) -> Term:
    return term[1] if term[0] == "not" else ("not", term)


class TermTruth:
    """What terms say about some scenes. `rules` are those of earlier tasks. Each answer is computed once."""

    def __init__(self, scenes: Scenes, rules: Mapping[int, Term]) -> None:
        self.scenes, self.rules = scenes, rules
        self._all = np.ones(len(scenes), bool)
        self._known: dict[tuple[str, Term], np.ndarray] = {}

    @cached_property
    def within_groups(self) -> "TermTruth":
        return TermTruth(self.scenes.groups[0], self.rules)

    def of_scenes(self, term: Term) -> np.ndarray:
        """[n]"""
        return self._answer("scenes", term, self._all)

    def of_objects(self, term: Term) -> np.ndarray:
        """[slots, n] False where there is no object."""
        return self._answer("objects", term, self.scenes.present)

    def of_pairs(self, term: Term) -> np.ndarray:
        """[pairs, n]"""
        return self._answer("pairs", term, self.scenes.pairs.present)

    def of_groups(self, term: Term) -> np.ndarray:
        """[groups, n]"""
        exist = self.scenes.groups[1]
        return self.within_groups.of_scenes(term).reshape(exist.shape) & exist

    def _answer(self, level: str, term: Term, exist: np.ndarray) -> np.ndarray:
        if (known := self._known.get((level, term))) is None:
            parts = (self._answer(level, part, exist) for part in term[1:])
            if term[0] == "and":
                known = reduce(np.logical_and, parts, exist)
            elif term[0] == "or":
                known = reduce(np.logical_or, parts, np.zeros_like(exist))
            else:
                known = exist & (
                    ~next(parts) if term[0] == "not" else getattr(self, f"_{term[0]}")(*term[1:])
                )
            self._known[level, term] = known
        return known

    # Of a scene

    def _count(self, low: int, high: int | None) -> np.ndarray:
        return (self.scenes.count >= low) & (True if high is None else self.scenes.count <= high)

    def _odd(self) -> np.ndarray:
        return self.scenes.count % 2 == 1

    def _layout(self, name: str) -> np.ndarray:
        return self.scenes.layouts[name]

    def _some(self, kind: Term) -> np.ndarray:
        return self.of_objects(kind).max(0)

    def _every(self, kind: Term) -> np.ndarray:
        return self.of_objects(kind).sum(0) == self.scenes.count

    def _at_least(self, count: int, kind: Term) -> np.ndarray:
        return self.of_objects(kind).sum(0) >= count

    def _at(self, place: int, kind: Term) -> np.ndarray:
        return (self.of_objects(kind) & self.of_objects(("place", place))).max(0)

    def _alike(self, view: int) -> np.ndarray:
        return ~self._some_pair(("not", ("same", view)))

    def _varied(self, view: int) -> np.ndarray:
        return ~self._some_pair(("same", view))

    def _mirrored(self, views: tuple[int, ...], how: str) -> np.ndarray:
        own = self.scenes.concepts[list(views)]
        equal = own == np.take_along_axis(own, self.scenes.mirror[None], 1)
        return ((equal.all(0) if how == "and" else equal.any(0)) | ~self.scenes.present).all(0)

    def _task(self, number: int) -> np.ndarray:
        return self.of_scenes(self.rules[number])

    def _some_pair(self, relation: Term) -> np.ndarray:
        return self.of_pairs(relation).max(0)

    def _each_paired(self, relation: Term) -> np.ndarray:
        partners = self.of_pairs(relation).reshape(len(self.scenes.present), -1, len(self.scenes))
        return partners.any(1).sum(0) == self.scenes.count

    def _two_pairs(self, one: Term, other: Term) -> np.ndarray:
        """For some pair of the one kind, there are more of the other than those that touch its two objects."""
        pairs, slots = self.scenes.pairs, len(self.scenes.present)
        linked = np.zeros((slots, slots, len(self.scenes)), int)
        linked[pairs.first, pairs.second] = self.of_pairs(other)
        links = linked + linked.transpose(1, 0, 2)
        degrees = links.sum(0)
        touching = degrees[pairs.first] + degrees[pairs.second] - links[pairs.first, pairs.second]
        return (self.of_pairs(one) & (linked.sum((0, 1)) > touching)).any(0)

    def _some_group(self, term: Term) -> np.ndarray:
        return self.of_groups(term).max(0)

    def _every_group(self, term: Term) -> np.ndarray:
        return ~self._some_group(negated(term))

    def _groups_share(self, view: int) -> np.ndarray:
        concepts = range(self.scenes.concepts[view].max(initial=-1) + 1)
        return self.of_scenes(("or", *(("every_group", ("some", ("has", view, c))) for c in concepts))) & (
            self.scenes.count > 0
        )

    # Of an object, and of two

    def _has(self, view: int, concept: int) -> np.ndarray:
        return self.scenes.concepts[view] == concept

    def _place(self, place: int) -> np.ndarray:
        slots = np.arange(len(self.scenes.present))[:, None]
        return slots == (place - 1 if place > 0 else self.scenes.count + place)

    def _first(self, kind: Term) -> np.ndarray:
        return self.of_objects(kind)[self.scenes.pairs.first]

    def _second(self, kind: Term) -> np.ndarray:
        return self.of_objects(kind)[self.scenes.pairs.second]

    def _same(self, view: int) -> np.ndarray:
        return (
            self.scenes.concepts[view][self.scenes.pairs.first]
            == self.scenes.concepts[view][self.scenes.pairs.second]
        )

    def _near(self, distance: int) -> np.ndarray:
        return self.scenes.pairs.squared_distance <= distance**2

    def _above(self) -> np.ndarray:
        return (np.abs(self.scenes.pairs.across) <= TOLERANCE) & (self.scenes.pairs.down > TOLERANCE)

    def _beside(self) -> np.ndarray:
        return (np.abs(self.scenes.pairs.down) <= TOLERANCE) & (self.scenes.pairs.across > TOLERANCE)


def witnesses(truth: TermTruth, term: Term) -> set[int]:
    """The objects of the first scene that make `term` true: none where it is false, or holds for lack of any."""
    scenes = truth.scenes
    if not truth.of_scenes(term)[0] or term[0] == "not":
        return set()
    chosen = scenes.present[:, 0]
    match term:
        case ("and" | "or", *parts):
            each = [witnesses(truth, part) for part in parts]
            # A part that is about the whole scene, such as its count, would hide what the others point at.
            return set().union(*[own for own in each if len(own) < scenes.count[0]]) or set().union(*each)
        case ("task", number):
            return witnesses(truth, truth.rules[number])
        case ("some" | "at_least", *_, kind):
            chosen = truth.of_objects(kind)[:, 0]
        case ("at", place, _):
            chosen = truth.of_objects(("place", place))[:, 0]
        case ("some_pair", relation):
            found = truth.of_pairs(relation)[:, 0]
            chosen = np.isin(np.arange(len(chosen)), [scenes.pairs.first[found], scenes.pairs.second[found]])
        case ("some_group", inner):
            chosen = chosen & truth.of_groups(inner)[scenes.group[:, 0], 0]
    return set(scenes.slots[chosen, 0].tolist())
