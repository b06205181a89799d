"""A search space: for each key, some choices or an interval."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any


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
        return isinstance(value, int | float) and self.low <= value <= self.high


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
        columns = [_values(axis) for axis in self.axes.values()]
        return None if any(column is None for column in columns) else math.prod(len(c or ()) for c in columns)

    def points(self, defaults: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """Every point of a finite space, starting from `defaults` and changing the last key first."""
        columns = [
            sorted(_values(axis) or (), key=lambda value, key=key: value != defaults[key])  # type: ignore[misc]
            for key, axis in self.axes.items()
        ]
        return (dict(zip(self.axes, values, strict=True)) for values in itertools.product(*columns))

    def describe(self) -> dict[str, Any]:
        """Plain data: a list for choices, and `low`, `high`, `log` and `whole` for an interval."""
        return {
            key: list(axis.values) if isinstance(axis, Choices) else asdict(axis)
            for key, axis in self.axes.items()
        }


def _values(axis: Axis) -> Sequence[Any] | None:
    if isinstance(axis, Choices):
        return axis.values
    return range(int(axis.low), int(axis.high) + 1) if axis.whole else None
