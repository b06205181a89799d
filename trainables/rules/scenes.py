"""Perceived scenes as arrays: all that a rule can ask about. `library.pl` defines the same in Prolog."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

TOLERANCE = 15
"""How far from a line an object may lie, in thousandths of the image."""
LAYOUTS = ("horizontal", "vertical", "diagonal", "falling", "rising")
COUNTS = range(1, 7)
GIVEN = (*LAYOUTS, *(f"count_{count}" for count in COUNTS))
"""What the rule language says about a scene without any learning. These are the first concepts of a prediction."""


@dataclass(frozen=True)
class Scenes:
    """n lists of objects. Arrays are [slots, n], and each list fills its first slots, in its line's order."""

    present: np.ndarray
    slots: np.ndarray
    """Each object's row in the feature `objects`."""
    x: np.ndarray
    y: np.ndarray
    group: np.ndarray
    concepts: np.ndarray
    """[views, slots, n] The object's concept in each view, or -1."""

    @classmethod
    def in_order(cls, present: np.ndarray, *columns: np.ndarray) -> "Scenes":
        """From the fields in any order of slots: from left to right, or downwards where a list is tall."""
        slots, x, y = columns[:3]
        downwards = 2 * _extent(x, present) < _extent(y, present)
        order = np.lexsort((slots, np.where(downwards, y, x), ~present), axis=0)
        order = order[: max(1, present.sum(0).max(initial=0))]
        present, slots, x, y, group, concepts = (
            np.take_along_axis(part, order[(None,) * (part.ndim - 2)], -2) for part in (present, *columns)
        )
        return cls(present, slots, x, y, group, np.where(present, concepts, -1))

    def __len__(self) -> int:
        return self.present.shape[1]

    @cached_property
    def count(self) -> np.ndarray:
        return self.present.sum(0)

    @cached_property
    def mirror(self) -> np.ndarray:
        """[slots, n] The slot that is as far from the other end."""
        return (self.count - 1 - np.arange(len(self.present))[:, None]).clip(min=0)

    @cached_property
    def layouts(self) -> dict[str, np.ndarray]:
        """[n] for each of `LAYOUTS`. A diagonal falls or rises from left to right."""
        width, height = _extent(self.x, self.present), _extent(self.y, self.present)
        x, y = self.x - self.x[0], self.y - self.y[0]
        across, down = (np.take_along_axis(part, self.mirror[:1], 0)[0] for part in (x, y))
        on_line = (x * down - y * across) ** 2 <= TOLERANCE**2 * (across**2 + down**2)
        diagonal = (width > TOLERANCE) & (height > TOLERANCE) & (on_line | ~self.present).all(0)
        flat, upright = (height <= TOLERANCE) & (width > height), (width <= TOLERANCE) & (height > width)
        falling = across * down > 0
        return dict(
            zip(LAYOUTS, (flat, upright, diagonal, diagonal & falling, diagonal & ~falling), strict=True)
        )

    @cached_property
    def groups(self) -> tuple["Scenes", np.ndarray]:
        """Each scene's groups as lists of their own, g * n of them, and which of [g, n] exist."""
        numbers = np.arange(self.group[self.present].max(initial=0) + 1)
        members = np.concatenate([self.present & (self.group == number) for number in numbers], axis=1)
        columns = (self.slots, self.x, self.y, self.group, self.concepts)
        inner = Scenes.in_order(members, *(np.tile(part, len(numbers)) for part in columns))
        return inner, (inner.count > 0).reshape(len(numbers), -1)

    @cached_property
    def pairs(self) -> "Pairs":
        first, second = np.nonzero(~np.eye(max(2, len(self.present)), dtype=bool))
        first, second, single = first % len(self.present), second % len(self.present), len(self.present) == 1
        present = self.present[first] & self.present[second] & (not single)
        return Pairs(present, first, second, self.x[second] - self.x[first], self.y[second] - self.y[first])

    def redrawn(self, rows: np.ndarray, view: int, rng: np.random.Generator) -> "Scenes":
        """The scenes `rows`, with each object's concept of `view` taken from a random object of any scene."""
        present, concepts = self.present[:, rows], self.concepts[..., rows]
        concepts[view][present] = rng.choice(self.concepts[view][self.present], present.sum())
        slots, x, y, group = (part[:, rows] for part in (self.slots, self.x, self.y, self.group))
        return Scenes(present, slots, x, y, group, concepts)

    def as_prolog(self, row: int, names: Sequence[Sequence[str]], views: Sequence[str]) -> str:
        """The facts of one scene: a list of `object(Number, X, Y, Group, [View-Concept, ...])`."""
        objects = []
        for at in np.argsort(self.slots[: self.count[row], row]):
            own = zip(views, names, self.concepts[:, at, row], strict=True)
            concepts = ", ".join(f"{view}-{known[concept]}" for view, known, concept in own if concept >= 0)
            place = ", ".join(str(part[at, row]) for part in (self.slots, self.x, self.y, self.group))
            objects.append(f"object({place}, [{concepts}])")
        return f"[{', '.join(objects)}]"


@dataclass(frozen=True)
class Pairs:
    """Every two different objects of each scene, in both orders. Arrays are [pairs, n], or [pairs] for slots."""

    present: np.ndarray
    first: np.ndarray
    second: np.ndarray
    across: np.ndarray
    down: np.ndarray

    @cached_property
    def squared_distance(self) -> np.ndarray:
        return self.across**2 + self.down**2


def _extent(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    highest, lowest = values.max(0, where=present, initial=0), values.min(0, where=present, initial=10**4)
    return (highest - lowest).clip(min=0)
