"""Optuna, asked in waves and told in order, so that its proposals depend on the seed and the scores alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import TPESampler

from datagen.common.keys import content_key, derive_seed
from datagen.common.records import Config
from orchestrator.engine.studies import NewStudy, PlainStudy
from orchestrator.experiment.space import Axis, Choices, Space

_RANDOM_TRIALS = 6
_REPEATS_ALLOWED = 20


class Proposer:
    """Call `propose` up to a wave's size, then `tell` with those points' scores. No point comes twice."""

    def __init__(
        self,
        space: Space,
        defaults: Mapping[str, Any],
        sampler: str,
        seed: int,
        new_study: NewStudy = PlainStudy,
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._is_grid = space, sampler == "grid"
        self._grid = space.points(defaults)
        self._seen: set[str] = set()
        self._waiting: list[int] = []
        tpe = TPESampler(seed=derive_seed(seed, "tpe") % 2**32, n_startup_trials=_RANDOM_TRIALS)
        self._study = new_study({key: distribution(axis) for key, axis in space.axes.items()}, tpe)
        if not self._is_grid:
            self._enqueue({key: defaults[key] for key, axis in space.axes.items() if defaults[key] in axis})

    def propose(self) -> Config | None:
        """A new point, or None when the space is used up."""
        if len(self._seen) == self._space.size:
            return None
        repeats = 0
        while True:
            if self._is_grid or (repeats >= _REPEATS_ALLOWED and self._space.size):
                self._enqueue(next(point for point in self._grid if content_key(point) not in self._seen))
            trial, params = self._study.ask()
            point = {
                key: axis.values[params[key]] if isinstance(axis, Choices) else params[key]
                for key, axis in self._space.axes.items()
            }
            if content_key(point) not in self._seen:
                self._seen.add(content_key(point))
                self._waiting.append(trial)
                return point
            self._study.discard(trial)
            repeats += 1

    def tell(self, scores: Sequence[float | None]) -> None:
        """The scores of the points proposed since the last call. None, if failed or pruned, counts as worst."""
        for trial, score in zip(self._waiting, scores, strict=True):
            self._study.tell(trial, score)
        self._waiting = []

    def _enqueue(self, point: Mapping[str, Any]) -> None:
        axes = self._space.axes
        self._study.enqueue(
            {k: axis.values.index(v) if isinstance(axis := axes[k], Choices) else v for k, v in point.items()}
        )


def distribution(axis: Axis) -> BaseDistribution:
    """Choices become their positions, since Optuna takes neither lists nor maps as values."""
    if isinstance(axis, Choices):
        return CategoricalDistribution(list(range(len(axis.values))))
    if axis.whole:
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
