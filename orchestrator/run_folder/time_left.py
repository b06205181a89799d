"""How long the rest of a sweep will take: a rough expectation for each part, scaled by the pace seen so far."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

_LEAST_SHARE = 0.05
"""Less progress than this says more about starting workers than about the pace."""
_TRAINING = ("search", "final")


@dataclass
class Part:
    """One arm's share of one stage."""

    stage: str
    arm: str
    expected: float
    """Seconds of work, by a rule of thumb. Only their ratios matter."""
    done: float = 0.0
    """The finished share, from 0 to 1."""
    spent: float = 0.0
    """Its share of the wall time so far."""
    busy: int = 0
    """How many pieces of its work are running."""

    @property
    def kind(self) -> str:
        return "training" if self.stage in _TRAINING else self.stage


def spend(parts: Sequence[Part], seconds: float) -> None:
    """Share out some wall time among the parts that were running."""
    busy = sum(part.busy for part in parts)
    for part in parts:
        if part.busy:
            part.spent += seconds * part.busy / busy


def seconds_left(parts: Sequence[Part], stage: str | None = None) -> float | None:
    """Of one stage, or of all. None while nothing has gone far enough to show a pace."""
    measured = [part for part in parts if part.done >= _LEAST_SHARE and part.spent and part.expected]
    if not measured:
        return None
    left = (part for part in parts if part.done < 1 and stage in (None, part.stage))
    return sum(part.expected * (1 - part.done) * _pace_for(part, measured) for part in left)


def _pace_for(part: Part, measured: Sequence[Part]) -> float:
    """From the measured parts that are most like `part`."""
    likenesses: list[Callable[[Part], bool]] = [
        lambda other: other is part,
        lambda other: (other.kind, other.arm) == (part.kind, part.arm),
        lambda other: other.kind == part.kind,
    ]
    for is_alike in likenesses:
        if alike := [other for other in measured if is_alike(other)]:
            return _pace(alike)
    return _pace(measured)


def _pace(parts: Iterable[Part]) -> float:
    """Wall seconds for each expected second."""
    pairs = [(part.spent, part.expected * part.done) for part in parts]
    return sum(spent for spent, _ in pairs) / sum(expected for _, expected in pairs)
