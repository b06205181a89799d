"""A run folder in Python: its results, as a table too, and its stored outputs."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from datagen.common.errors import UserError, suggest
from datagen.common.records import Json
from orchestrator.report.results.collecting import collect_results
from orchestrator.report.tables.summary import results_table
from orchestrator.report.tables.terminal import as_text
from orchestrator.run_folder.results_json import (
    Results,
    SeedResults,
)
from orchestrator.upgrade.run_folders import open_run
from trainables.evaluation.outputs import read_outputs
from trainables.evaluation.run_record import final_run_record

if TYPE_CHECKING:
    import optuna
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Run:
    """A sweep's folder and its results. It shows as its table."""

    path: str
    results: Json
    """As in `results.json`. For a sweep that is under way, what has finished so far."""

    def __repr__(self) -> str:
        return as_text(results_table(results)) if (results := self._record()).arms else f"Run({self.path!r})"

    def _record(self) -> Results:
        return Results.model_validate(self.results)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return f"<pre>{html.escape(repr(self))}</pre>"

    def frame(self) -> "pd.DataFrame":
        """A row for each value: `arm`, `seed`, `step`, `task`, `metric`, `value`, and `config.KEY` for each key.

        `step` and `task` are indices from 0. Only the metric `accuracy` has a task.
        """
        import pandas as pd

        columns = ["arm", "seed", "step", "task", "metric", "value"]
        rows = [
            dict(zip(columns, (name, seed.seed, *row), strict=True))
            | {f"config.{key}": value for key, value in seed.config.items()}
            for name, arm in self._record().arms.items()
            for seed in arm.seeds
            for row in _values(seed)
            if row[-1] is not None
        ]
        return pd.DataFrame(rows, columns=None if rows else columns).astype({"task": "Int64", "value": float})

    def study(self, arm: str, seed: int = 0) -> "optuna.Study":
        """An arm's trials as an Optuna study, for Optuna's plots. Their values are those of `search.metric`.

        Each class order, draw of shots and fold has its own search. This is the one that chose for `seed`.
        """
        from orchestrator.report.results.optuna_study import optuna_study

        if arm not in (arms := self._record().arms):
            raise UserError(f"{self.path} has no arm {arm!r}. {suggest(arm, arms)}")
        first, *others = arms[arm].searches
        search = next((other for other in others if seed in other.runs), first)
        return optuna_study(arm, arms[arm].search, search.trials)

    def outputs(
        self, arm: str, seed: int = 0, *, step: int = -1, split: str | None = None
    ) -> dict[str, np.ndarray]:
        """What a final model said about each held-out sample after task `step`, with the truth.

        `split` is `val` or `test`; by default, the one that the arm was scored on.
        """
        arms = open_run(self.path).arms()
        if arm not in arms:
            raise UserError(f"{self.path} has no arm {arm!r}. {suggest(arm, arms)}")
        if seed not in (models := arms[arm].models()):
            lacking = (
                f"The arm {arm} has no final run with seed {seed}. {suggest(str(seed), map(str, models))}"
            )
            raise UserError(arms[arm].damaged_seeds().get(seed, lacking))
        splits = {"val": "val", final_run_record(models[seed]).scored_on: "scored"}
        if split is not None and split not in splits:
            raise UserError(f"The arm {arm} has no outputs for {split!r}. {suggest(split, splits)}")
        try:
            return read_outputs(models[seed], step, splits[split] if split else "scored")
        except IndexError:
            raise UserError(
                f"The arm {arm} has no step {step}. Give an index from 0, or -1 for the last."
            ) from None


def _values(seed: SeedResults) -> Iterator[tuple[int, int | None, str, float | None]]:
    for step, row in enumerate(matrix := seed.accuracy_matrix):
        yield from ((step, task, "accuracy", value) for task, value in enumerate(row))
    for metric, value in seed.metrics.items():
        earlier = seed.curves.get(metric, [])[:-1]
        yield from ((step, None, metric, each) for step, each in enumerate(earlier))
        yield len(matrix) - 1, None, metric, value


def load_run(path: str | Path) -> Run:
    """Open the run folder at `path`, local or `s3://`. It starts no Ray and changes nothing."""
    run = open_run(path)
    return Run(str(run.folder), collect_results(run).as_json())
