"""Samples that are not independent: copies of one image, and the images of one patient."""

from collections.abc import Hashable, Iterable, Sequence


class Ties:
    """Positions that are tied, directly or through others."""

    def __init__(self, count: int) -> None:
        self._leaders = list(range(count))

    def leader_of(self, position: int) -> int:
        leaders = self._leaders
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    def join(self, first: int, second: int) -> None:
        self._leaders[self.leader_of(first)] = self.leader_of(second)

    def sets(self) -> list[list[int]]:
        """Each is in rising order. Lone positions are sets too."""
        sets: dict[int, list[int]] = {}
        for position in range(len(self._leaders)):
            sets.setdefault(self.leader_of(position), []).append(position)
        return list(sets.values())


def tied_sets(marks: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The positions in `marks`, in sets that share a mark, directly or through others."""
    ties, firsts = Ties(len(marks)), dict[Hashable, int]()
    for position, sample_marks in enumerate(marks):
        for mark in sample_marks:
            ties.join(position, firsts.setdefault(mark, position))
    return ties.sets()
