"""How long the rest of a sweep will take: a rough expectation for each part, scaled by the pace seen so far."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_LEAST_SHARE = 0.05
_LEAST_SECONDS = 60.0
"""Progress that falls short of both says more about starting workers than about the pace."""
_TRAINING = ("search", "final")
Likeness = tuple[str, ...]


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
    def likenesses(self) -> tuple[Likeness, ...]:
        """What it may share with other parts, from all to nothing. Its pace is that of the most alike."""
        kind = "training" if self.stage in _TRAINING else self.stage
        return (kind, self.arm, self.stage), (kind, self.arm), (kind,), ()

    @property
    def shows_pace(self) -> bool:
        has_begun = self.done > 0 and self.spent > 0 and self.expected > 0
        return has_begun and (self.done >= _LEAST_SHARE or self.spent >= _LEAST_SECONDS)


def spend(parts: Sequence[Part], seconds: float) -> None:
    """Share out some wall time among the parts that were running."""
    busy = sum(part.busy for part in parts)
    for part in parts:
        if part.busy:
            part.spent += seconds * part.busy / busy


def seconds_left(parts: Sequence[Part], stage: str | None = None) -> float | None:
    """Of one stage, or of all. None while nothing has gone far enough to show a pace."""
    measured = [part for part in parts if part.shows_pace]
    if not measured:
        return None
    alike: dict[Likeness, list[Part]] = {}
    for part in measured:
        for likeness in part.likenesses:
            alike.setdefault(likeness, []).append(part)
    paces = {likeness: _pace(similar) for likeness, similar in alike.items()}
    return sum(
        part.expected * (1 - part.done) * next(paces[each] for each in part.likenesses if each in paces)
        for part in parts
        if part.done < 1 and stage in (None, part.stage)
    )


def _pace(parts: Iterable[Part]) -> float:
    """Wall seconds for each expected second."""
    pairs = [(part.spent, part.expected * part.done) for part in parts]
    return sum(spent for spent, _ in pairs) / sum(expected for _, expected in pairs)
