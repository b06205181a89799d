"""A 95% interval for a mean difference, which covers both the draw of the test samples and that of the seeds."""

import numpy as np

_DRAWS = 2000
_LEVELS = 16
"""Terms are rounded to this many sizes of each sign, so that a draw costs the same for any number of samples."""
_UNSEEN = 0.25
"""Samples of each sign that are imagined beside the real ones. Arms that agree on all may not on the next."""


def bootstrap_interval(terms: np.ndarray, strata: np.ndarray, unit: float) -> tuple[float, float]:
    """Each row of `terms` [seeds, n] adds up to that seed's difference. One answer moves it by about `unit`.

    Samples are drawn again within their `strata` [n], by Poisson weights. So few seeds cannot be drawn again
    without shrinking their spread, so their mean is drawn from Student's distribution.
    """
    rng, seeds = np.random.default_rng(0), len(terms)
    residuals = _centred(terms, strata)
    mean = residuals.mean(0)
    # A seed's luck on single samples shows both among the seeds and among the samples. It counts once.
    luck = float(residuals.var(0, ddof=1).sum() / seeds) if seeds > 1 else 0.0
    draws = _resampled(mean, max(0.0, float(mean @ mean) - luck), rng)
    draws += unit * (rng.poisson(_UNSEEN, _DRAWS) - rng.poisson(_UNSEEN, _DRAWS))
    return _with_seeds(terms.sum(1), draws, rng)


def _with_seeds(totals: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    if (seeds := len(totals)) > 1:
        draws += rng.standard_t(seeds - 1, _DRAWS) * totals.std(ddof=1) / np.sqrt(seeds)
    low, high = totals.mean() + np.quantile(draws, [0.025, 0.975])
    return float(low), float(high)


def _centred(terms: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Less their stratum's mean, and scaled up for the spread that this takes. Lone samples form one stratum."""
    strata = np.unique(np.where(np.bincount(strata)[strata] > 1, strata, -1), return_inverse=True)[1]
    sizes = np.bincount(strata)
    means = np.stack([np.bincount(strata, row) for row in terms]) / sizes
    return (terms - means[:, strata]) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[strata]


def _resampled(residuals: np.ndarray, variance: float, rng: np.random.Generator) -> np.ndarray:
    """[draws] The change of their sum when each is taken a Poisson number of times, scaled to `variance`."""
    if variance < 1e-24:
        return np.zeros(_DRAWS)
    values, counts = np.unique(np.rint(residuals / np.abs(residuals).max() * _LEVELS), return_counts=True)
    return (
        (rng.poisson(counts, (_DRAWS, len(counts))) - counts)
        @ values
        * np.sqrt(variance / (counts @ values**2))
    )


def interval_from_draws(values: np.ndarray, draws: np.ndarray) -> tuple[float, float]:
    """For a metric that is no sum: its `values` [seeds], and its `draws` [seeds, k] on resampled images."""
    rng, seeds = np.random.default_rng(0), len(values)
    centred = draws - draws.mean(1, keepdims=True)
    luck = float(centred.var(0, ddof=1).mean() / seeds) if seeds > 1 else 0.0
    spread = rng.normal(size=_DRAWS) * np.sqrt(max(0.0, float(centred.mean(0).var(ddof=1)) - luck))
    return _with_seeds(values, spread, rng)
