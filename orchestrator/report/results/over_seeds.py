"""Means over seeds, and differences with their intervals."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from orchestrator.report.results.bootstrap import interval_from_draws
from orchestrator.report.results.pairs import compared_pairs
from orchestrator.report.results.terms import Terms
from trainables.metrics.sheet import UNTRAINED

ROUNDING = 1e-9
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


def intervals(seeds: Seeds, terms: Terms) -> dict[str, list[float]]:
    """Each metric's own 95% interval, where that can cover the samples."""
    found = {metric: terms.interval(metric) for metric in summary(seeds)}
    return {metric: list(ends) for metric, ends in found.items() if ends}


def _entry(interval: tuple[float, float], seeds: int, less: float = 0.0) -> dict[str, Any]:
    low, high = (end - less for end in interval)
    return {
        "interval": [low, high],
        "includes_zero": low <= ROUNDING and high >= -ROUNDING,
        "n": seeds,
        "covers": ["samples", "seeds"][:seeds],
    }


def above_chance(seeds: Seeds, terms: Terms, metric: str) -> dict[str, Any] | None:
    """The mean of an accuracy, less that of a model that ignores the image."""
    if not (complete := sorted(terms.seeds(metric))):
        return None
    chance = fmean(seed["chance"][metric] for seed in seeds)
    return {
        "difference": fmean(_by_seed(seeds, metric).values()) - chance,
        **_entry(terms.of(metric, complete).interval(), len(complete), chance),
    }


def comparisons(arms: Mapping[str, dict[str, Any]], terms: Mapping[str, Terms]) -> list[dict[str, Any]]:
    """For each of `compared_pairs`: `arm` minus `versus`."""
    entries = []
    for versus, name, wanted in compared_pairs(arms):
        arm, earlier = arms[name], arms[versus]
        is_paired = arm["data"] == earlier["data"] and arm.get("folds") == earlier.get("folds")
        found = {
            metric: _compared((arm, earlier), (terms[name], terms[versus]), metric, is_paired)
            for metric in wanted
        }
        metrics = {metric: entry for metric, entry in found.items() if entry}
        entries.append(
            {"arm": name, "versus": versus, "metrics": metrics, "differ_in": differences(arm, earlier)}
        )
    return entries


def _compared(
    arms: Sequence[Mapping[str, Any]], terms: tuple[Terms, Terms], metric: str, is_paired: bool
) -> dict[str, Any] | None:
    first, second = (_by_seed(arm["seeds"], metric, arm.get("folds", 1)) for arm in arms)
    if not (entry := paired_difference(first, second)) or not (
        found := _over_samples(*terms, metric, is_paired)
    ):
        return entry
    if found["n"] == 1:  # `interval` always covers the seeds.
        return {**entry, "sample_interval": found["interval"]}
    return {"difference": entry["difference"], **found}


def _over_samples(first: Terms, second: Terms, metric: str, is_paired: bool) -> dict[str, Any] | None:
    if seeds := sorted(first.seeds(metric) & second.seeds(metric)):
        return _entry(
            first.of(metric, seeds).minus(second.of(metric, seeds), is_paired).interval(), len(seeds)
        )
    if not (seeds := sorted(first.drawn_seeds(metric) & second.drawn_seeds(metric))):
        return None
    (values, draws), (others, more) = first.drawn(metric, seeds), second.drawn(metric, seeds)
    return _entry(
        interval_from_draws(values - others, draws - (more if is_paired else more[:, ::-1])), len(seeds)
    )


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """What two arms were given differently, so that their difference is not the methods' alone."""
    orders = (
        {
            seed["seed"] // arm.get("folds", 1): [
                name for task in seed.get("tasks", arm["tasks"]) for name in task
            ]
            for seed in arm["seeds"]
        }
        for arm in (first, second)
    )
    own, other = orders
    found = {
        "data": any(first.get(key) != second.get(key) for key in ("data", "shots", "folds")),
        "order": _names(first) == _names(second) and any(own[s] != other[s] for s in own if s in other),
        "experiences": list(map(len, first["tasks"])) != list(map(len, second["tasks"])),
    }
    return [name for name, differs in found.items() if differs]


def _names(arm: Mapping[str, Any]) -> list[str]:
    return sorted(name for task in arm["tasks"] for name in task)


def _by_seed(seeds: Seeds, metric: str, folds: int = 1) -> dict[int, float]:
    """With `folds`, the mean of each seed's runs."""
    runs: dict[int, list[float]] = {}
    for seed in seeds:
        if (value := seed["metrics"].get(metric)) is not None:
            runs.setdefault(seed["seed"] // folds, []).append(value)
    return {seed: fmean(values) for seed, values in runs.items() if len(values) == folds}
