"""The cost of describing a task's labels: the bits of a rule, plus the bits of the labels given the rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.special import gammaln

from trainables.rules.grammar.statements import Statement

Item = TypeVar("Item")


class Found(NamedTuple):
    rule: Statement
    cost: float


@dataclass(frozen=True)
class Table(Generic[Item]):
    """Candidates, with their lengths and their meanings."""

    items: Sequence[Item]
    bits: np.ndarray
    holds: np.ndarray
    """[items, ...] On each scene, or on each object or group of each."""

    def __len__(self) -> int:
        return len(self.items)

    def __add__(self, other: "Table[Item]") -> "Table[Item]":
        if not len(other):
            return self
        bits, holds = np.concatenate([self.bits, other.bits]), np.concatenate([self.holds, other.holds])
        return Table([*self.items, *other.items], bits, holds)

    def rows(self, chosen: Sequence[int] | np.ndarray) -> "Table[Item]":
        chosen = np.asarray(chosen, int)
        return Table([self.items[at] for at in chosen.tolist()], self.bits[chosen], self.holds[chosen])

    def distinct(self) -> "Table[Item]":
        """Of those that say the same about these scenes, the shortest. They come in order of length."""
        if not len(self):
            return self
        packed, firsts = np.packbits(self.holds.reshape(len(self), -1), axis=1), dict[bytes, int]()
        for at in np.argsort(self.bits, kind="stable").tolist():
            firsts.setdefault(packed[at].tobytes(), at)
        return self.rows(list(firsts.values()))


def label_bits(right: np.ndarray | int, wrong: np.ndarray | int) -> np.ndarray:
    """Krichevsky and Trofimov's code for some labels, which is short where one of the two prevails."""
    nats = gammaln(np.add(right, wrong) + 1) + np.log(np.pi) - gammaln(right + 0.5) - gammaln(wrong + 0.5)
    return nats / np.log(2)


class Code:
    """Labels are sent apart for the scenes that a rule accepts and refuses, so that wrong ones only cost."""

    def __init__(self, labels: np.ndarray, weight: float) -> None:
        self.labels, self.weight = labels, weight
        self.sides = np.stack([labels, ~labels], axis=1).astype(np.float32)
        self.positives, self.negatives = int(labels.sum()), int((~labels).sum())
        hits, false_alarms = np.ogrid[: self.positives + 1, : self.negatives + 1]
        bits = label_bits(hits, false_alarms) + label_bits(
            self.negatives - false_alarms, self.positives - hits
        )
        bits[-1, 0] = (
            0  # Labels are often all right, so a rule without an error need not say how many it has.
        )
        is_backwards = hits * self.negatives < false_alarms * self.positives
        self._bits = np.where(is_backwards, np.inf, bits).astype(np.float32)

    def of_counts(self, hits: np.ndarray, false_alarms: np.ndarray, bits: np.ndarray | float) -> np.ndarray:
        return self._bits[hits.astype(np.intp), false_alarms.astype(np.intp)] + self.weight * bits

    def __call__(self, holds: np.ndarray, bits: np.ndarray | float) -> np.ndarray:
        """The cost of rules that accept the scenes `holds` [..., n]."""
        hits, false_alarms = (holds.astype(np.float32) @ self.sides).T
        return self.of_counts(hits, false_alarms, bits)
