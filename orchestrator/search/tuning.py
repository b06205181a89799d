"""Trials on Ray Tune. Workers import this module, so it leaves torch and Optuna to those who need them."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]
from ray.tune.search import Searcher

from trainables.jobs import launcher
from trainables.jobs.job import Job, Resources

if TYPE_CHECKING:
    from orchestrator.search.waves import ArmSearch

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # Trials store their own results, so Tune's snapshots are never read.
}


@dataclass(frozen=True)
class Placement:
    """Where trials run. A nested trial holds nothing itself, and starts a Ray Train run on `resources`."""

    resources: Resources
    nested: bool
    slots: int


@dataclass(frozen=True, repr=False)
class _Order:
    label: str
    jobs: list[Job]
    placement: Placement

    def __repr__(self) -> str:
        return self.label


class Trial(tune.Trainable):
    """A Tune actor that is reused: each trial is one step.

    Ray reads an actor's `repr` once, so that names the experiment. The current trial is in the process's title,
    which the dashboard and `ps` show, and which Ray resets when the step ends.
    """

    def __repr__(self) -> str:
        return f"{self.config['order'].label.partition('/')[0]}/search"

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        order: _Order = self.config["order"]
        place = order.placement
        setproctitle(f"ray::{order.label}")
        if place.nested:
            return {"done": True, "failure": launcher.train(order.label, order.jobs, place.resources)}
        return {"done": True, "failure": launcher.work(order.jobs, place.resources)}


class _WaveSearcher(Searcher):
    """Hands Tune the pending trials of several searches, and has it wait while their waves finish."""

    def __init__(self, searches: Sequence["ArmSearch"], placement: Placement) -> None:
        super().__init__(metric="done", mode="max")
        self.placement = placement
        self.waiting = {search: search.pending() for search in searches}
        self.started: set[str] = set()
        self.running: dict[str, ArmSearch] = {}

    def suggest(self, trial_id: str) -> Any:
        for search, trials in self.waiting.items():
            if new := [trial for trial in trials if trial.label not in self.started]:
                together = new[: max(1, self.placement.resources.stack // len(new[0].jobs))]
                self.started.update(trial.label for trial in together)
                self.running[trial_id] = search
                label = "+".join([new[0].label, *(each.label.rpartition("-")[2] for each in together[1:])])
                return {
                    "order": _Order(label, [job for each in together for job in each.jobs], self.placement)
                }
        more = any(len(search.trials) < search.budget for search in self.running.values())
        return None if more else Searcher.FINISHED

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        search = self.running.pop(trial_id)
        self.waiting[search] = search.pending()
        search.save()
        if result and result.get("failure"):
            raise _StopSearch(result["failure"].error())

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, but a search is resumed from the run folder.


class _StopSearch(BaseException):
    """Carries a trial's error out through Tune, which would wrap and retry an `Exception`."""


def tune_searches(name: str, searches: Sequence["ArmSearch"], placement: Placement) -> None:
    """Run `searches` to their end."""
    os.environ.update(_TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(placement.slots))
    # Trials store their own results, so Tune's folder holds nothing that another node or attempt needs.
    with tempfile.TemporaryDirectory(prefix="ray-tune-", ignore_cleanup_errors=True) as scratch:
        try:
            results = _tuner(name, searches, placement, scratch).fit()
        except _StopSearch as stop:
            raise stop.args[0] from None
        if results.errors:
            raise launcher.out_of_retries(f"A trial of {name}", results.errors[0]).error()


def _tuner(name: str, searches: Sequence["ArmSearch"], placement: Placement, scratch: str) -> tune.Tuner:
    resources = placement.resources
    held = {"cpu": 0, "memory": 1e6} if placement.nested else {"cpu": resources.cpus, "gpu": resources.gpus}
    return tune.Tuner(
        type("TuneTrial", (tune.with_resources(Trial, held),), {}),  # The dashboard shows this name.
        tune_config=tune.TuneConfig(
            search_alg=_WaveSearcher(searches, placement),
            num_samples=-1,
            reuse_actors=True,
            max_concurrent_trials=placement.slots if placement.nested else None,
            trial_name_creator=lambda trial: trial.config["order"].label,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=name,
            storage_path=scratch,
            failure_config=tune.FailureConfig(max_failures=launcher.RETRIES),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
