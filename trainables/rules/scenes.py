"""Perceived scenes as arrays: all that a rule can ask about. `library.pl` defines the same in Prolog."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from datagen.features.objects.spec import UNITS
from trainables.rules.grammar.words import atom

TOLERANCE = 15
"""How far from a line an object may lie, in thousandths of the image."""
LAYOUTS = ("horizontal", "vertical", "diagonal", "falling", "rising")
COUNTS = range(1, 7)
_MOST_PAIRS = 4_000_000
"""Of objects, in all the scenes that a search looks at together."""
GIVEN = (*LAYOUTS, *(f"count_{count}" for count in COUNTS))
"""What the rule language says about a scene without any learning. These are the first concepts of a prediction."""
_BY_SLOT = ("present", "slots", "x", "y", "group")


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
    """[views, slots, n] The object's concept in each view, or -1 where that is unknown."""
    images: np.ndarray
    """[n] The image that each list is from. `tables` and `own_tables` are indexed by `slots` and by this."""
    tables: Mapping[str, np.ndarray]
    """`box` [4, rows, images], `area` [rows, images], and `frame` [2, images]: each image's width and height."""
    own_tables: Mapping[str, np.ndarray] = field(default_factory=dict)
    """A user's measures and properties [rows, images], and relations [rows, rows, images]."""

    def in_order(self) -> "Scenes":
        """From any order of slots: from left to right, or downwards where a list is tall."""
        downwards = 2 * _extent(self.x, self.present) < _extent(self.y, self.present)
        order = np.lexsort((self.slots, np.where(downwards, self.y, self.x), ~self.present), axis=0)
        order = order[: max(1, self.count.max(initial=0))]
        by_slot: dict[str, Any] = {
            name: np.take_along_axis(getattr(self, name), order, 0) for name in _BY_SLOT
        }
        by_slot["group"] = np.where(by_slot["present"], by_slot["group"], 0)
        concepts = np.take_along_axis(self.concepts, order[None], 1)
        return replace(self, **by_slot, concepts=np.where(by_slot["present"], concepts, -1))

    def subset(self, rows: np.ndarray) -> "Scenes":
        """The lists `rows`, which may repeat."""
        names = (*_BY_SLOT, "concepts", "images")
        return replace(self, **{name: getattr(self, name)[..., rows] for name in names})

    def table(self, name: str) -> np.ndarray:
        return self.tables[name][..., self.slots, self.images]

    def own(self, name: str) -> np.ndarray:
        """The values of a user's predicate."""
        table = self.own_tables[name]
        if table.ndim == 2:
            return table[self.slots, self.images]
        return table[self.slots[:, None], self.slots[None], self.images]

    @cached_property
    def box(self) -> np.ndarray:
        """[4, slots, n] Left, top, right and bottom."""
        return self.table("box")

    @cached_property
    def from_middle(self) -> np.ndarray:
        """[2, slots, n] How far right of its image's middle each object lies, and how far below it."""
        middle = (self.tables["frame"][:, self.images] + 1) // 2
        return np.stack([self.x, self.y]) - middle[:, None]

    @property
    def room(self) -> int:
        """How many such scenes a search can look at together."""
        return _MOST_PAIRS // len(self.present) ** 2

    @cached_property
    def places(self) -> np.ndarray:
        """[slots, n] From 0, along the line."""
        return np.broadcast_to(np.arange(len(self.present))[:, None], self.present.shape)

    @cached_property
    def others(self) -> np.ndarray:
        """[slots, slots, n] Where the two slots hold two different objects."""
        return self.present[:, None] & self.present[None] & ~np.eye(len(self.present), dtype=bool)[..., None]

    @cached_property
    def squared_distances(self) -> np.ndarray:
        """[slots, slots, n] Between centres."""
        x, y = self.x.astype(np.int32), self.y.astype(np.int32)
        return (x[:, None] - x[None]) ** 2 + (y[:, None] - y[None]) ** 2

    @cached_property
    def distances(self) -> np.ndarray:
        return np.sqrt(self.squared_distances, dtype=float)

    @cached_property
    def squared_detours(self) -> np.ndarray:
        """[slots, n] How far each object is, at least, from the line between two others that lie to its sides."""
        across, down = ((each[None] - each[:, None]).astype(float) for each in (self.x, self.y))
        least = np.full(self.present.shape, np.inf)
        for end in range(len(self.present)):
            x, y = across[:, end, None], down[:, end, None]
            is_between = (x * across + y * down < 0) & self.others & self.present[end]
            squares = (x * down - y * across) ** 2 / self.squared_distances[end].clip(min=1)
            least = np.minimum(least, squares.min(1, where=is_between, initial=np.inf))
        return least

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
        copies = self.subset(np.tile(np.arange(len(self)), len(numbers)))
        inner = replace(copies, present=members).in_order()
        return inner, (inner.count > 0).reshape(len(numbers), -1)

    def redrawn(self, rows: np.ndarray, view: int, rng: np.random.Generator) -> "Scenes":
        """The scenes `rows`, with each object's concept of `view` taken from a random object of any scene."""
        copies = self.subset(rows)
        copies.concepts[view][copies.present] = rng.choice(
            self.concepts[view][self.present], copies.present.sum()
        )
        return copies

    def thinned(self, rng: np.random.Generator) -> "Scenes":
        """Each scene with only some of its objects."""
        return replace(self, present=self.present & (rng.random(self.present.shape) < 0.6)).in_order()

    def as_prolog(self, row: int, names: Sequence[Sequence[str]], views: Sequence[str]) -> str:
        """The facts of one scene: a list of `object(Number, X, Y, Group, [View-Concept, ..., box(...), ...])`."""
        objects = []
        for at in np.argsort(self.slots[: self.count[row], row]):
            by_view = zip(views, names, self.concepts[:, at, row], strict=True)
            facts = [f"{view}-{known[concept]}" for view, known, concept in by_view if concept >= 0]
            facts += self._facts(self.slots[at, row], row)
            place = ", ".join(str(part[at, row]) for part in (self.slots, self.x, self.y, self.group))
            objects.append(f"object({place}, [{', '.join(facts)}])")
        return f"[{', '.join(objects)}]"

    def _facts(self, number: int, row: int) -> Iterator[str]:
        image = self.images[row]
        yield f"box({', '.join(map(str, self.tables['box'][:, number, image]))})"
        yield f"area({self.tables['area'][number, image]})"
        width, height = self.tables["frame"][:, image]
        if (width, height) != (UNITS, UNITS):
            yield f"frame({width}, {height})"
        for name, table in self.own_tables.items():
            value = table[number, ..., image]
            if value.ndim:
                yield f"relation({atom(name)}, {np.flatnonzero(value).tolist()})"
            elif table.dtype != bool:
                yield f"measure({atom(name)}, {float(value):.17e})"
            elif value:
                yield f"property({atom(name)})"


def _extent(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    highest, lowest = values.max(0, where=present, initial=0), values.min(0, where=present, initial=10**4)
    return (highest - lowest).clip(min=0)
