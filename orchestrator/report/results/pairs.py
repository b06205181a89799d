"""Which arms are compared with which."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from orchestrator.run_folder.results_json import ArmResults, Arms
from trainables.evaluation.sheet import UNTRAINED

ALL_PAIRS_UP_TO = 20
"""Pairs grow with the square of the arms. Among more, each arm meets the highest and the lowest in each metric."""


class Pair(NamedTuple):
    versus: str
    """The earlier arm."""
    arm: str
    metrics: list[str]


def scored_on(arm: ArmResults) -> tuple[str, ...]:
    """Equal for arms that were scored on the same split of the same tasks or classes.

    An arm whose finder refused some of those images has the easier test, so it meets only arms that lack the same.
    """
    names = sorted(name for task in arm.tasks for name in task)
    return str(arm.evaluated_on), arm.headline, str(arm.seeds[0].refused), *names


def comparable_groups(arms: Arms) -> list[list[str]]:
    """The names of the arms that have results, in groups that were scored alike."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, arm in arms.items():
        if arm.seeds:
            groups.setdefault(scored_on(arm), []).append(name)
    return list(groups.values())


def compared_pairs(arms: Arms) -> list[Pair]:
    """In the order of the arms."""
    pairs: list[Pair] = []
    for names in comparable_groups(arms):
        if len(names) <= ALL_PAIRS_UP_TO:
            pairs += [Pair(versus, name, _metrics(arms[name])) for versus, name in combinations(names, 2)]
        else:
            pairs += _with_extremes(arms, names)
    place = {name: position for position, name in enumerate(arms)}
    return sorted(pairs, key=lambda pair: (place[pair.versus], place[pair.arm]))


def _metrics(arm: ArmResults) -> list[str]:
    return [metric for metric in arm.summary if not metric.endswith(UNTRAINED)]


def _with_extremes(arms: Arms, names: Sequence[str]) -> Iterator[Pair]:
    means: dict[str, dict[int, float]] = {}
    for place, name in enumerate(names):
        for metric in _metrics(arms[name]):
            if (mean := arms[name].summary[metric].mean) is not None:
                means.setdefault(metric, {})[place] = mean
    metrics: dict[tuple[int, int], list[str]] = {}
    for metric, by_place in means.items():
        extremes = max(by_place, key=by_place.__getitem__), min(by_place, key=by_place.__getitem__)
        for pair in {(min(end, at), max(end, at)) for end in extremes for at in by_place if at != end}:
            metrics.setdefault(pair, []).append(metric)
    return (Pair(names[first], names[second], compared) for (first, second), compared in metrics.items())
