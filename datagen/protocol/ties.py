"""Samples that are not independent: copies of one image, and the images of one patient."""

from collections.abc import Hashable, Iterable, Sequence


def tied_sets(marks: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The positions in `marks`, in sets that share a mark, directly or through others. Lone ones are sets too."""
    leaders = list(range(len(marks)))

    def leader_of(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    firsts: dict[Hashable, int] = {}
    for position, own in enumerate(marks):
        for mark in own:
            leaders[leader_of(position)] = leader_of(firsts.setdefault(mark, position))
    sets: dict[int, list[int]] = {}
    for position in range(len(marks)):
        sets.setdefault(leader_of(position), []).append(position)
    return list(sets.values())
