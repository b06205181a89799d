"""A stored search as an `optuna.Study`, for Optuna's own plots and analyses."""

import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from orchestrator.report.results.searches import StoredSearch, trial_score

_STATES = {"completed": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


def optuna_study(name: str, arm: Mapping[str, Any], search: StoredSearch) -> optuna.Study:
    """`arm` is its entry in `results.json`. A trial's intermediate values are its validation accuracies by task."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    lowest_wins = arm["search"].get("mode") == "min"
    study = optuna.create_study(study_name=name, direction="minimize" if lowest_wins else "maximize")
    space = {key: _distribution(axis) for key, axis in arm["search"]["space"].items()}
    study.add_trials(_frozen(trial, space) for trial in search.trials)
    return study


def _frozen(trial: Mapping[str, Any], space: dict[str, BaseDistribution]) -> FrozenTrial:
    frozen = optuna.trial.create_trial(
        state=_STATES[trial["status"]],
        value=trial_score(trial),
        params={key: _plain(trial["config"][key]) for key in space},
        distributions=space,
        intermediate_values=dict(enumerate(trial["val_curve"], 1)),
        user_attrs={key: trial[key] for key in ("config", "val_accuracy", "cause")},
    )
    assert frozen.datetime_start
    frozen.datetime_complete = frozen.datetime_start + timedelta(seconds=trial["seconds"])
    return frozen


def _distribution(axis: list[Any] | dict[str, Any]) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution(list(map(_plain, axis)))
    if axis["whole"]:
        return IntDistribution(int(axis["low"]), int(axis["high"]), log=axis["log"])
    return FloatDistribution(axis["low"], axis["high"], log=axis["log"])


def _plain(value: Any) -> Any:
    """Optuna takes neither lists nor maps as values."""
    return json.dumps(value, sort_keys=True) if isinstance(value, list | dict) else value
