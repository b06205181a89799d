"""A search space: for each key, some choices or an interval."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from datagen.common.records import Config


@dataclass(frozen=True)
class Choices:
    values: tuple[Any, ...]

    def __contains__(self, value: Any) -> bool:
        return value in self.values


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool
    whole: bool
    """Whether it holds whole numbers only."""

    def __contains__(self, value: Any) -> bool:
        within = isinstance(value, int | float) and self.low <= value <= self.high
        return within and (not self.whole or value == int(value))


Axis = Choices | Interval


@dataclass(frozen=True)
class Space:
    axes: dict[str, Axis]

    @property
    def is_grid(self) -> bool:
        return all(isinstance(axis, Choices) for axis in self.axes.values())

    @property
    def size(self) -> int | None:
        """The number of different points; None if there is no end to them."""
        counts = [_count(axis) for axis in self.axes.values()]
        return None if None in counts else math.prod(count or 0 for count in counts)

    def points(self, defaults: Mapping[str, Any]) -> Iterator[Config]:
        """Every point of a finite space, starting from `defaults` and changing the last key first."""
        if not self.axes:
            yield {}
            return
        *earlier, last = self.axes
        for point in Space({key: self.axes[key] for key in earlier}).points(defaults):
            for value in _values(self.axes[last], defaults[last]):
                yield {**point, last: value}

    def describe(self) -> Config:
        """Plain data: a list for choices, and `low`, `high`, `log` and `whole` for an interval."""
        axes = self.axes.items()
        return {key: list(axis.values) if isinstance(axis, Choices) else asdict(axis) for key, axis in axes}


def _count(axis: Axis) -> int | None:
    if isinstance(axis, Choices):
        return len(axis.values)
    return int(axis.high) - int(axis.low) + 1 if axis.whole else None


def _values(axis: Axis, default: Any) -> Iterator[Any]:
    """The default first. One at a time, since a range of whole numbers may be very wide."""
    if isinstance(axis, Choices):
        yield from sorted(axis.values, key=lambda value: value != default)
    elif axis.whole:
        if default in axis:
            yield int(default)
        yield from (value for value in range(int(axis.low), int(axis.high) + 1) if value != default)
