"""A user's metrics: computed from a final run's stored outputs, and kept beside its other scores.

Only a command that names a function imports it. Reading a run runs no code that the run names.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from datagen.common import plugins
from datagen.common.errors import UserError, suggest
from datagen.common.keys import content_key
from datagen.common.records import Record
from datagen.storage.result import Result
from orchestrator.report.content.glossary import TERMS
from orchestrator.run_folder.layout import ArmFolder
from trainables.evaluation.outputs import read_outputs, read_snapshot
from trainables.evaluation.sheet import NO_CONCEPTS, NO_LOGITS, UNTRAINED

Metric = Callable[[dict[str, np.ndarray]], float]
_RESAMPLES = 100
"""Enough for a standard error, which is all that is taken from them."""
_LARGEST = 1e100
"""The squares of larger values could overflow."""


class OwnMetric(Record):
    """One function on one final run."""

    code: str
    """The hash of its source."""
    value: float | None = None
    draws: list[float] | None = None
    """Its values on resampled images."""
    reason: str | None = None
    """Why it has no value."""


class _Stored(Record):
    run: str
    """A key of the run's files."""
    metrics: dict[str, OwnMetric]


def load_metrics(targets: Sequence[str]) -> dict[str, Metric]:
    """By the name of each function, which is that of its column."""
    if targets:
        plugins.search_also([Path.cwd()])
    found: dict[str, Metric] = {}
    for target in dict.fromkeys(targets):
        name = (located := plugins.locate(target, {}, "metric")).partition(":")[2]
        if name in TERMS or name in found or name.endswith(UNTRAINED) or name == "accuracy":
            raise UserError(f"There is already a metric called {name!r}. Rename the function of {target!r}.")
        if not inspect.isfunction(function := plugins.load(located)):
            raise UserError(f"The metric {target!r} is no function. Write `def {name}(outputs) -> float`.")
        found[name] = function
    return found


def check_search_metric(metric: str) -> None:
    if ":" in metric:
        load_metrics([metric])
    elif metric not in TERMS:
        raise UserError(
            f"`search.metric` cannot be {metric!r}. {suggest(metric, TERMS)} Give your own as `module:function`."
        )


def add_metrics(arm: ArmFolder, targets: Sequence[str]) -> None:
    """For each finished seed that lacks them, or whose function has been edited since."""
    metrics = load_metrics(targets)
    for result in arm.models().values():
        stored = stored_metrics(arm, result)
        keys = {name: plugins.source_hash(function) for name, function in metrics.items()}
        if missing := [name for name in metrics if name not in stored or stored[name].code != keys[name]]:
            outputs = read_outputs(result)
            draws = _resampled_rows(
                outputs, read_snapshot(result, "truth")["scored"].get("units", outputs["ids"])
            )
            stored.update({name: _scored(metrics[name], keys[name], outputs, draws) for name in missing})
            (arm.folder / "metrics").write_sealed(
                _file(result), _Stored(run=_key(result), metrics=stored).as_json()
            )


def stored_metrics(arm: ArmFolder, result: Result) -> dict[str, OwnMetric]:
    folder = arm.folder / "metrics"
    try:
        content = _Stored.model_validate(folder.read_sealed(_file(result)))
    except FileNotFoundError:
        return {}
    except ValueError:
        raise UserError(
            f"{folder / _file(result)} is damaged. Delete it, and name your metrics again."
        ) from None
    metrics = content.metrics if content.run == _key(result) else {}
    return {name: _within_bounds(name, entry) for name, entry in metrics.items()}


def _within_bounds(name: str, metric: OwnMetric) -> OwnMetric:
    if abs(metric.value or 0) > _LARGEST:
        return OwnMetric(
            code=metric.code, reason=f"{name} gave {metric.value:g}, and the limit is {_LARGEST:g}"
        )
    if any(abs(draw) > _LARGEST for draw in metric.draws or ()):
        return OwnMetric(code=metric.code, value=metric.value)
    return metric


def _file(result: Result) -> str:
    return f"own-{result.folder.name}.json"


def _key(result: Result) -> str:
    return content_key(result.entries())


def _scored(
    function: Metric, code: str, outputs: Mapping[str, np.ndarray], resampled: list[np.ndarray]
) -> OwnMetric:
    name = f"{function.__module__}:{function.__name__}"

    def value_on(rows: np.ndarray) -> float:
        try:
            return float(function({key: values[rows] for key, values in outputs.items()}))
        except Exception as error:
            if isinstance(error, KeyError) and error.args[0] in ("logits", "concepts"):
                raise
            problem = f"The metric {name} raised {type(error).__name__}: {error}"
            raise UserError(f"{problem}. It gets {', '.join(outputs)}, and must give one number.") from None

    try:
        value = value_on(np.arange(len(outputs["ids"])))
    except KeyError as error:
        return OwnMetric(code=code, reason=(NO_LOGITS if error.args[0] == "logits" else NO_CONCEPTS).reason)
    if not math.isfinite(value):
        return OwnMetric(code=code, reason=f"{name} gave {value}")
    draws = list(map(value_on, resampled))
    return OwnMetric(code=code, value=value, draws=draws if all(map(math.isfinite, draws)) else None)


def _resampled_rows(outputs: Mapping[str, np.ndarray], units: np.ndarray) -> list[np.ndarray]:
    """Units are drawn again within each task and label, in order of id, so that the draws of two arms pair up."""
    _, leaders, unit_of, lengths = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    rows_of = np.split(np.argsort(unit_of, kind="stable"), np.cumsum(lengths)[:-1])
    cells = np.stack([outputs["tasks"], outputs["labels"]], 1)[leaders]
    _, first, cell, sizes = np.unique(
        cells, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    members, sizes = np.argsort(first[cell], kind="stable"), sizes[np.argsort(first)]
    if len(leaders) < len(units) and sizes.min() == 1:  # A label's only unit would be drawn every time.
        sizes = sizes.sum(keepdims=True)
    starts, rng = np.repeat(np.cumsum(sizes) - sizes, sizes), np.random.default_rng(0)
    drawn = (members[starts + rng.integers(np.repeat(sizes, sizes))] for _ in range(_RESAMPLES))
    return [np.concatenate([rows_of[unit] for unit in chosen]) for chosen in drawn]
