"""Proposals through Ray's `OptunaSearch`."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import optuna
from ray.tune.search.optuna import OptunaSearch

from datagen.common.records import Config

_METRIC = "score"


class TunesStudy:
    """An `executors.studies.Study`. `OptunaSearch` cannot be given a point, so that goes into its storage."""

    def __init__(self, space: Mapping[str, Any], sampler: optuna.samplers.BaseSampler) -> None:
        storage, self._numbers = optuna.storages.InMemoryStorage(), count()
        self._search = OptunaSearch(dict(space), _METRIC, "max", sampler=sampler, storage=storage)
        self._study = optuna.load_study(study_name=None, storage=storage)

    def enqueue(self, point: Mapping[str, Any]) -> None:
        self._study.enqueue_trial(dict(point))

    def ask(self) -> tuple[int, Config]:
        number = next(self._numbers)
        return number, self._search.suggest(str(number)) or {}

    def tell(self, number: int, score: float | None) -> None:
        self._search.on_trial_complete(str(number), {_METRIC: score})

    def discard(self, number: int) -> None:
        self._search.on_trial_complete(str(number), error=True)
