"""Means over seeds, and differences with their intervals."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import Any

import numpy as np
from scipy.special import stdtrit

from orchestrator.report.results.bootstrap import bootstrap_interval, interval_from_draws
from trainables.metrics.answers import Answers
from trainables.metrics.sheet import UNTRAINED
from trainables.training.scenarios import SCENARIOS

_ROUNDING = 1e-9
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
            entry["reason"] = "one seed has no spread" if values else _why(seeds, metric)
        entries[metric] = entry
    return entries


def _why(seeds: Seeds, metric: str) -> str:
    return next(seed["undefined"][metric] for seed in seeds if metric in seed["undefined"])


def paired_difference(first: Mapping[int, float], second: Mapping[int, float]) -> dict[str, Any] | None:
    """The mean of first - second over the seeds that both have, with Student's 95% interval; None without any."""
    differences = [value - second[seed] for seed, value in first.items() if seed in second]
    if not differences:
        return None
    mean, n = fmean(differences), len(differences)
    entry = {"difference": mean, "interval": None, "includes_zero": None, "n": n}
    if n == 1:
        return {**entry, "reason": "one seed gives no interval"}
    if max(differences) - min(differences) < 1e-12:
        return {**entry, "reason": "seeds that agree give no interval"}
    half = float(stdtrit(n - 1, 0.975)) * stdev(differences) / n**0.5
    return {
        **entry,
        "interval": [mean - half, mean + half],
        "includes_zero": abs(mean) <= half,
        "covers": ["seeds"],
    }


def above_untrained(seeds: Seeds) -> dict[str, Any]:
    """Each concept metric minus its untrained control."""
    metrics = seeds[0]["metrics"] if seeds else ()
    controls = {
        control.removesuffix(UNTRAINED): _by_seed(seeds, control)
        for control in metrics
        if control.endswith(UNTRAINED)
    }
    found = {name: paired_difference(_by_seed(seeds, name), control) for name, control in controls.items()}
    return {name: entry for name, entry in found.items() if entry}


class Terms:
    """An arm's metrics that are sums over its held-out samples."""

    def __init__(
        self, kind: str, answers: Mapping[int, Answers], own: Mapping[int, Mapping[str, Any]]
    ) -> None:
        self.own = own
        """By seed and name, the user's metrics as they are stored."""
        self.by_seed = {seed: own.terms(SCENARIOS[kind]) for seed, own in answers.items()}
        self.strata = next((own.strata for own in answers.values()), np.zeros(0, int))

    def of(self, metric: str, seeds: Sequence[int]) -> tuple[np.ndarray, float]:
        """[seeds, n], and how much one answer moves the metric."""
        terms, units = zip(*(self.by_seed[seed][metric] for seed in seeds), strict=True)
        return np.stack(terms), fmean(units)

    def draws(self, metric: str) -> dict[int, list[float]]:
        return {
            seed: each[metric]["draws"] for seed, each in self.own.items() if "draws" in each.get(metric, ())
        }

    def seeds(self, metric: str) -> set[int]:
        return {seed for seed, own in self.by_seed.items() if metric in own}


def _entry(interval: tuple[float, float], seeds: int, less: float = 0.0) -> dict[str, Any]:
    low, high = (end - less for end in interval)
    return {
        "interval": [low, high],
        "includes_zero": low <= _ROUNDING and high >= -_ROUNDING,
        "n": seeds,
        "covers": ["samples", "seeds"][:seeds],
    }


def above_chance(seeds: Seeds, terms: Terms) -> dict[str, Any] | None:
    """The mean accuracy, less that of a model that ignores the image."""
    if not (accuracies := _by_seed(seeds, "avg_accuracy")):
        return None
    chance = fmean(seed["chance"]["avg_accuracy"] for seed in seeds)
    own, unit = terms.of("avg_accuracy", list(accuracies))
    return {
        "difference": fmean(accuracies.values()) - chance,
        **_entry(bootstrap_interval(own, terms.strata, unit), len(own), chance),
    }


def comparisons(arms: Mapping[str, dict[str, Any]], terms: Mapping[str, Terms]) -> list[dict[str, Any]]:
    """For each two arms that were scored on the same split of the same tasks or classes: `arm` minus `versus`."""
    entries = []
    for (versus, earlier), (name, arm) in combinations(arms.items(), 2):
        if not (arm["seeds"] and earlier["seeds"] and _scored_on(arm) == _scored_on(earlier)):
            continue
        metrics, is_paired = {}, arm["data"] == earlier["data"]
        for metric in (metric for metric in arm["summary"] if not metric.endswith(UNTRAINED)):
            if not (
                entry := paired_difference(_by_seed(arm["seeds"], metric), _by_seed(earlier["seeds"], metric))
            ):
                continue
            if found := _over_samples(terms[name], terms[versus], metric, is_paired):
                if found["n"] == 1:  # `interval` always covers the seeds.
                    entry["sample_interval"] = found["interval"]
                else:
                    entry = {"difference": entry["difference"], **found}
            metrics[metric] = entry
        entries.append(
            {"arm": name, "versus": versus, "metrics": metrics, "differ_in": differences(arm, earlier)}
        )
    return entries


def _over_samples(first: Terms, second: Terms, metric: str, is_paired: bool) -> dict[str, Any] | None:
    if seeds := sorted(first.seeds(metric) & second.seeds(metric)):
        return _entry(bootstrap_interval(*_difference(first, second, metric, seeds, is_paired)), len(seeds))
    if not (seeds := sorted(first.draws(metric).keys() & second.draws(metric).keys())):
        return None
    values, others = (
        np.array([side.own[seed][metric]["value"] for seed in seeds]) for side in (first, second)
    )
    draws, more = (np.array([side.draws(metric)[seed] for seed in seeds]) for side in (first, second))
    return _entry(
        interval_from_draws(values - others, draws - (more if is_paired else more[:, ::-1])), len(seeds)
    )


def _difference(
    first: Terms, second: Terms, metric: str, seeds: Sequence[int], is_paired: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """The samples of different data are drawn again each on their own."""
    (own, unit), (other, other_unit) = first.of(metric, seeds), second.of(metric, seeds)
    if is_paired:
        return own - other, first.strata, (unit + other_unit) / 2
    strata = np.concatenate([first.strata, second.strata + first.strata.max() + 1])
    return np.concatenate([own, -other], axis=1), strata, (unit + other_unit) / 2


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """What two arms were given differently, so that their difference is not the methods' alone."""
    orders = (
        {
            seed["seed"]: [name for task in seed.get("tasks", arm["tasks"]) for name in task]
            for seed in arm["seeds"]
        }
        for arm in (first, second)
    )
    own, other = orders
    found = {
        "data": first["data"] != second["data"] or first.get("shots") != second.get("shots"),
        "order": _scored_on(first)[1] == _scored_on(second)[1]
        and any(own[s] != other[s] for s in own if s in other),
        "experiences": list(map(len, first["tasks"])) != list(map(len, second["tasks"])),
    }
    return [name for name, differs in found.items() if differs]


def _scored_on(arm: Mapping[str, Any]) -> tuple[str, list[str]]:
    return arm["evaluated_on"], sorted(name for task in arm["tasks"] for name in task)


def _by_seed(seeds: Seeds, metric: str) -> dict[int, float]:
    return {seed["seed"]: value for seed in seeds if (value := seed["metrics"].get(metric)) is not None}
