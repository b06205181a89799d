"""A stored search as an `optuna.Study`, for Optuna's own plots and analyses."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from orchestrator.run_folder.results_json import (
    SearchResults,
)
from orchestrator.run_folder.run_json import Range
from orchestrator.run_folder.search_json import TrialRecord

_STATES = {"completed": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


def optuna_study(name: str, search: SearchResults, trials: Sequence[TrialRecord]) -> optuna.Study:
    """A trial's intermediate values are its validation accuracies by task."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    lowest_wins = search.mode == "min"
    study = optuna.create_study(study_name=name, direction="minimize" if lowest_wins else "maximize")
    space = {key: _distribution(axis) for key, axis in search.space.items()}
    study.add_trials(_frozen(trial, space) for trial in trials)
    return study


def _frozen(trial: TrialRecord, space: dict[str, BaseDistribution]) -> FrozenTrial:
    frozen = optuna.trial.create_trial(
        state=_STATES[trial.status],
        value=trial.compared,
        params={key: _plain(trial.config[key]) for key in space},
        distributions=space,
        intermediate_values=dict(enumerate(trial.val_curve, 1)),
        user_attrs=trial.model_dump(include={"config", "val_accuracy", "cause"}),
    )
    assert frozen.datetime_start
    frozen.datetime_complete = frozen.datetime_start + timedelta(seconds=trial.seconds)
    return frozen


def _distribution(axis: list[Any] | Range) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution(list(map(_plain, axis)))
    if axis.whole:
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)


def _plain(value: Any) -> Any:
    """Optuna takes neither lists nor maps as values."""
    return json.dumps(value, sort_keys=True) if isinstance(value, list | dict) else value
