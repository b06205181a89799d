"""Means over seeds, and differences with their intervals."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from scipy.special import stdtrit

from orchestrator.report.results.bootstrap import interval_from_draws
from orchestrator.report.results.pairs import compared_pairs
from orchestrator.report.results.terms import Interval, Terms
from orchestrator.run_folder.results_json import (
    ArmResults,
    Arms,
    Comparison,
    Difference,
    SeedResults,
    Summary,
)
from trainables.evaluation.sheet import UNTRAINED

ROUNDING = 1e-9
Seeds = Sequence[SeedResults]


def summary(seeds: Seeds) -> dict[str, Summary]:
    """The mean and sample standard deviation of each metric, over the seeds where it is defined."""
    return {
        metric: _summary(seeds, metric)
        for metric in dict.fromkeys(name for seed in seeds for name in seed.metrics)
    }


def _summary(seeds: Seeds, metric: str) -> Summary:
    values = list(_by_seed(seeds, metric).values())
    if len(values) > 1:
        return Summary(mean=fmean(values), std=stdev(values), n=len(values))
    if values:
        return Summary(mean=values[0], std=None, n=1, reason="one seed has no spread")
    return Summary(mean=None, std=None, n=0, reason=_why(seeds, metric))


def _why(seeds: Seeds, metric: str) -> str:
    return next(seed.undefined[metric] for seed in seeds if metric in seed.undefined)


def paired_difference(first: Mapping[int, float], second: Mapping[int, float]) -> Difference | None:
    """The mean of first - second over the seeds that both have, with Student's 95% interval; None without any."""
    differences = [value - second[seed] for seed, value in first.items() if seed in second]
    if not differences:
        return None
    mean, n = fmean(differences), len(differences)
    if max(differences) - min(differences) < 1e-12:
        reason = "one seed gives no interval" if n == 1 else "seeds that agree give no interval"
        return Difference(difference=mean, interval=None, includes_zero=None, n=n, reason=reason)
    half = float(stdtrit(n - 1, 0.975)) * stdev(differences) / n**0.5
    interval = mean - half, mean + half
    return Difference(
        difference=mean, interval=interval, includes_zero=abs(mean) <= half, n=n, covers=["seeds"]
    )


def above_untrained(seeds: Seeds) -> dict[str, Difference]:
    """Each concept metric minus its untrained control."""
    metrics = seeds[0].metrics if seeds else ()
    controls = {
        control.removesuffix(UNTRAINED): _by_seed(seeds, control)
        for control in metrics
        if control.endswith(UNTRAINED)
    }
    found = {name: paired_difference(_by_seed(seeds, name), control) for name, control in controls.items()}
    return {name: entry for name, entry in found.items() if entry}


def intervals(seeds: Seeds, terms: Terms) -> dict[str, Interval]:
    """Each metric's own 95% interval, where that can cover the samples."""
    found = {metric: terms.interval(metric) for metric in summary(seeds)}
    return {metric: ends for metric, ends in found.items() if ends}


def _over_samples_and_seeds(difference: float, interval: Interval, seeds: int) -> Difference:
    low, high = interval
    return Difference(
        difference=difference,
        interval=interval,
        includes_zero=low <= ROUNDING and high >= -ROUNDING,
        n=seeds,
        covers=["samples", "seeds"][:seeds],
    )


def above_chance(seeds: Seeds, terms: Terms, metric: str) -> Difference | None:
    """The mean of an accuracy, less that of a model that ignores the image."""
    if not (complete := sorted(terms.seeds(metric))):
        return None
    mean, chance = fmean(_by_seed(seeds, metric).values()), fmean(seed.chance[metric] for seed in seeds)
    low, high = terms.of(metric, complete).interval()
    return _over_samples_and_seeds(mean - chance, (low - chance, high - chance), len(complete))


def comparisons(arms: Arms, terms: Mapping[str, Terms]) -> list[Comparison]:
    """For each of `compared_pairs`: `arm` minus `versus`."""
    entries = []
    for versus, name, wanted in compared_pairs(arms):
        arm, earlier = arms[name], arms[versus]
        is_paired = arm.data == earlier.data and arm.folds == earlier.folds
        found = {
            metric: _compared((arm, earlier), (terms[name], terms[versus]), metric, is_paired)
            for metric in wanted
        }
        metrics = {metric: entry for metric, entry in found.items() if entry}
        entries.append(
            Comparison(arm=name, versus=versus, metrics=metrics, differ_in=differences(arm, earlier))
        )
    return entries


def _compared(
    arms: Sequence[ArmResults], terms: tuple[Terms, Terms], metric: str, is_paired: bool
) -> Difference | None:
    first, second = (_by_seed(arm.seeds, metric, arm.runs_a_seed) for arm in arms)
    over_seeds = paired_difference(first, second)
    if not over_seeds or not (found := _interval_over_samples(*terms, metric, is_paired)):
        return over_seeds
    interval, seeds = found
    if seeds == 1:  # `interval` always covers the seeds.
        return over_seeds.model_copy(update={"sample_interval": interval})
    return _over_samples_and_seeds(over_seeds.difference, interval, seeds)


def _interval_over_samples(
    first: Terms, second: Terms, metric: str, is_paired: bool
) -> tuple[Interval, int] | None:
    """With the number of seeds that it rests on."""
    if seeds := sorted(first.seeds(metric) & second.seeds(metric)):
        return first.of(metric, seeds).minus(second.of(metric, seeds), is_paired).interval(), len(seeds)
    if not (seeds := sorted(first.drawn_seeds(metric) & second.drawn_seeds(metric))):
        return None
    (values, draws), (others, more) = first.drawn(metric, seeds), second.drawn(metric, seeds)
    return interval_from_draws(values - others, draws - (more if is_paired else more[:, ::-1])), len(seeds)


def differences(first: ArmResults, second: ArmResults) -> list[str]:
    """What two arms were given differently, so that their difference is not the methods' alone."""
    orders, others = _order_by_seed(first), _order_by_seed(second)
    found = {
        "data": (first.data, first.shots, first.folds) != (second.data, second.shots, second.folds),
        "order": _names(first) == _names(second)
        and any(orders[seed] != others[seed] for seed in orders.keys() & others),
        "experiences": list(map(len, first.tasks)) != list(map(len, second.tasks)),
    }
    return [name for name, differs in found.items() if differs]


def _order_by_seed(arm: ArmResults) -> dict[int, list[str]]:
    return {
        seed.seed // arm.runs_a_seed: [name for task in seed.tasks or arm.tasks for name in task]
        for seed in arm.seeds
    }


def _names(arm: ArmResults) -> list[str]:
    return sorted(name for task in arm.tasks for name in task)


def _by_seed(seeds: Seeds, metric: str, folds: int = 1) -> dict[int, float]:
    """With `folds`, the mean of each seed's runs."""
    runs: dict[int, list[float]] = {}
    for seed in seeds:
        if (value := seed.metrics.get(metric)) is not None:
            runs.setdefault(seed.seed // folds, []).append(value)
    return {seed: fmean(values) for seed, values in runs.items() if len(values) == folds}
