"""An arm's metrics as sums over its held-out samples, and the intervals that follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from orchestrator.report.results.bootstrap import bootstrap_interval, interval_from_draws
from orchestrator.report.results.own_metrics import OwnMetric
from trainables.evaluation.answers import Answers
from trainables.training.scenarios import SCENARIOS

Interval = tuple[float, float]
_RULE_OF_THREE = 3
"""After n answers without a mistake, three in the next n are still likely enough."""


@dataclass(frozen=True)
class Sum:
    """A metric, or the difference of two, by seed and sample."""

    terms: np.ndarray
    """[seeds, n]"""
    step: float
    """How much one answer usually moves it."""
    strata: np.ndarray
    units: np.ndarray
    """[n] Numbered from 0. The samples of one unit, such as copies, count once."""

    @property
    def unit_step(self) -> float:
        return self.step * len(self.units) / (self.units.max() + 1)

    def interval(self) -> Interval:
        terms = np.stack([np.bincount(self.units, row) for row in self.terms])
        return bootstrap_interval(
            terms, self.strata[np.unique(self.units, return_index=True)[1]], self.unit_step
        )

    def minus(self, other: "Sum", is_paired: bool) -> "Sum":
        """The samples of different data are drawn again each on their own."""
        step = (self.step + other.step) / 2
        if is_paired:  # A run may have recorded no copies.
            return Sum(self.terms - other.terms, step, self.strata, min(self.units, other.units, key=np.max))
        strata, units = (
            np.concatenate([first, more + first.max() + 1])
            for first, more in ((self.strata, other.strata), (self.units, other.units))
        )
        return Sum(np.concatenate([self.terms, -other.terms], axis=1), step, strata, units)


class Terms:
    """With folds, a seed's runs are joined, so that each sample counts once. A seed that lacks one is left out."""

    def __init__(
        self,
        kind: str,
        answers: Mapping[int, Answers],
        own_metrics: Mapping[int, Mapping[str, OwnMetric]],
        folds: int = 1,
    ) -> None:
        runs = {run // folds: range(run, run + folds) for run in answers if run % folds == 0}
        runs = {seed: each for seed, each in runs.items() if answers.keys() >= set(each)}
        self._terms = {seed: [answers[run].terms(SCENARIOS[kind]) for run in runs[seed]] for seed in runs}
        self._own = {seed: [own_metrics[run] for run in runs[seed]] for seed in runs}
        self.own_metrics = list(dict.fromkeys(name for metrics in own_metrics.values() for name in metrics))
        self._first = [answers[run] for run in next(iter(runs.values()), ())]

    def seeds(self, metric: str) -> set[int]:
        """Those for which it is a sum."""
        return {seed for seed, runs in self._terms.items() if all(metric in run for run in runs)}

    def of(self, metric: str, seeds: Sequence[int]) -> Sum:
        folds, runs = len(self._first), [self._terms[seed] for seed in seeds]
        terms = np.stack([np.concatenate([run[metric][0] for run in each]) for each in runs]) / folds
        step = fmean(run[metric][1] for each in runs for run in each) / folds
        units = np.unique(np.concatenate([each.units for each in self._first]), return_inverse=True)[1]
        return Sum(terms, step, np.concatenate([each.strata for each in self._first]), units)

    def drawn_seeds(self, metric: str) -> set[int]:
        """Those for which it is a user's metric, with values on resampled images."""
        return {
            seed
            for seed, runs in self._own.items()
            if all(metric in run and run[metric].draws for run in runs)
        }

    def drawn(self, metric: str, seeds: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Its values [seeds], and its draws [seeds, k]."""
        values = np.array([[run[metric].value for run in self._own[seed]] for seed in seeds])
        draws = np.array([[run[metric].draws for run in self._own[seed]] for seed in seeds])
        return values.mean(1), draws.mean(1)

    def interval(self, metric: str) -> Interval | None:
        """Of the metric itself, over the samples and the seeds. None where the samples' part is not known."""
        if seeds := sorted(self.seeds(metric)):
            total = self.of(metric, seeds)
            (low, high), mean, least = (
                total.interval(),
                total.terms.sum(1).mean(),
                _RULE_OF_THREE * total.unit_step,
            )
            floor = 0 if metric.endswith("accuracy") else -1
            return float(max(floor, min(low, mean - least))), float(min(1, max(high, mean + least)))
        seeds = sorted(self.drawn_seeds(metric))
        return interval_from_draws(*self.drawn(metric, seeds)) if seeds else None
