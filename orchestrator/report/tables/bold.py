"""Which figures of a column are bold."""

from orchestrator.report.content.glossary import COUNTS, metric_of
from orchestrator.report.results.over_seeds import ROUNDING
from orchestrator.report.results.pairs import comparable_groups
from orchestrator.report.results.protocols import protocol_of
from orchestrator.run_folder.results_json import Arms, ComparedArms, Difference

CAPTION = (
    "Bold marks the best mean among the arms that had the same data, stream and setting, and each arm whose "
    "difference from it has a 95% interval that includes zero. Where a difference has no interval, as when no seed "
    "changes it, only the better mean is bold."
)
SHORT_CAPTION = "Bold: the best, and all within a 95% interval of it."


def rivals(arms: Arms) -> list[list[str]]:
    """The arms that have results, in groups of which each has a best."""
    groups: dict[object, list[str]] = {}
    for number, names in enumerate(comparable_groups(arms)):
        for name in names:
            groups.setdefault((number, protocol_of(arms[name]), arms[name].setting), []).append(name)
    return list(groups.values())


def bold_arms(results: ComparedArms, column: str, lowest: bool) -> set[str]:
    """`column` is a metric, or `ACCURACY`. An arm that is compared with no other is never bold."""
    arms, bold = results.arms, set()
    intervals = {frozenset((pair.arm, pair.versus)): pair.metrics for pair in results.comparisons}
    for names in rivals(arms):
        metric = metric_of(column, arms[names[0]])
        found = {name: arms[name].mean(metric) for name in names}
        means = {name: mean for name, mean in found.items() if mean is not None}
        if len(means) < 2:
            continue
        best = (min if lowest else max)(means, key=means.__getitem__)
        for name, mean in means.items():
            difference = intervals.get(frozenset((name, best)), {}).get(metric)
            if _is_tie(metric, mean, means[best]) or (metric not in COUNTS and _includes_zero(difference)):
                bold.add(name)
    return bold


def _is_tie(metric: str, mean: float, best: float) -> bool:
    return round(mean, 1) == round(best, 1) if metric in COUNTS else abs(mean - best) <= ROUNDING


def _includes_zero(difference: Difference | None) -> bool:
    ends = (difference.interval or difference.sample_interval) if difference else None
    return bool(ends and ends[0] <= ROUNDING and ends[1] >= -ROUNDING)
