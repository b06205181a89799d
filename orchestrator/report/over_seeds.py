"""Means over seeds, and differences paired by seed."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from trainables.metrics.sheet import UNTRAINED

Seeds = Sequence[dict[str, Any]]


def summary(seeds: Seeds) -> dict[str, Any]:
    """The mean and sample standard deviation of each metric, over the seeds where it is defined."""
    entries = {}
    for metric in dict.fromkeys(metric for seed in seeds for metric in seed["metrics"]):
        values = list(_by_seed(seeds, metric).values())
        entry: dict[str, Any] = {
            "mean": fmean(values) if values else None,
            "std": stdev(values) if len(values) > 1 else None,
            "n": len(values),
        }
        if len(values) < 2:
            entry["reason"] = "one seed has no spread" if values else seeds[0]["undefined"][metric]
        entries[metric] = entry
    return entries


def paired_difference(first: Mapping[int, float], second: Mapping[int, float]) -> dict[str, Any] | None:
    """The mean of first - second over the seeds that both have, with Student's 95% interval; None without any."""
    differences = [value - second[seed] for seed, value in first.items() if seed in second]
    if not differences:
        return None
    mean, n = fmean(differences), len(differences)
    entry = {"difference": mean, "interval": None, "includes_zero": None, "n": n}
    if n == 1:
        return {**entry, "reason": "one seed gives no interval"}
    half = float(stdtrit(n - 1, 0.975)) * stdev(differences) / n**0.5
    return {**entry, "interval": [mean - half, mean + half], "includes_zero": abs(mean) <= half}


def above_untrained(seeds: Seeds) -> dict[str, Any]:
    """Each concept metric minus its untrained twin."""
    metrics = seeds[0]["metrics"] if seeds else ()
    twins = {
        twin.removesuffix(UNTRAINED): _by_seed(seeds, twin) for twin in metrics if twin.endswith(UNTRAINED)
    }
    found = {name: paired_difference(_by_seed(seeds, name), twin) for name, twin in twins.items()}
    return {name: entry for name, entry in found.items() if entry}


def comparisons(arms: Mapping[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """For each two arms that were scored on the same split of the same tasks or classes: `arm` minus `versus`."""
    entries = []
    for (versus, earlier), (name, arm) in combinations(arms.items(), 2):
        if arm["seeds"] and earlier["seeds"] and _scored_on(arm) == _scored_on(earlier):
            found = {
                metric: paired_difference(_by_seed(arm["seeds"], metric), _by_seed(earlier["seeds"], metric))
                for metric in arm["summary"]
                if not metric.endswith(UNTRAINED)
            }
            metrics = {metric: entry for metric, entry in found.items() if entry}
            entries.append({"arm": name, "versus": versus, "metrics": metrics})
    return entries


def _scored_on(arm: dict[str, Any]) -> tuple[str, list[str]]:
    return arm["evaluated_on"], sorted(name for task in arm["tasks"] for name in task)


def _by_seed(seeds: Seeds, metric: str) -> dict[int, float]:
    return {seed["seed"]: value for seed in seeds if (value := seed["metrics"].get(metric)) is not None}
