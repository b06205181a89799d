"""Assignments on Ray Tune. Workers import this module, so it leaves torch and Optuna to those who need them.

One Tune run takes the trials and final runs of every arm, so its actors are started once and then reused.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from ray import tune
from ray._raylet import setproctitle  # type: ignore[attr-defined]
from ray.tune.search import Searcher

from datagen.features.backbones.hub import Access
from orchestrator.cluster.waiting import Demand, NodeWait
from orchestrator.executors.executor import Assignment, Assignments
from trainables.jobs import launcher

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # Jobs store their own results, so Tune's snapshots are never read.
}

Fit = Callable[[Sequence[Assignment]], bool]
"""Whether some assignments can all run at once."""


class TuneTrial(tune.Trainable):
    """A Tune actor that is reused: each assignment is one step.

    Ray reads an actor's `repr` once, so that names the experiment. The current assignment is in the process's
    title, which the dashboard and `ps` show, and which Ray resets when the step ends.
    """

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        """An assignment with workers of its own holds nothing here, and starts a Ray Train run."""
        assignment: Assignment = config["assignment"]
        if assignment.own_workers:
            return tune.PlacementGroupFactory([{"memory": 1e6}])
        return tune.PlacementGroupFactory(
            [{"CPU": assignment.resources.cpus, "GPU": assignment.resources.gpus}]
        )

    def setup(self, config: dict[str, Any], access: Access | None = None) -> None:
        """A tuned backbone is loaded where it is trained. Tune writes a config to disk, so `access` comes apart."""
        self._access = access or Access({})
        self._access.grant()

    def __repr__(self) -> str:
        return f"{self.config['assignment'].label.partition('/')[0]}/training"

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        assignment: Assignment = self.config["assignment"]
        setproctitle(f"ray::{assignment.label}")
        if assignment.own_workers:
            return {
                "done": True,
                "failure": launcher.train(
                    assignment.label, assignment.jobs, assignment.resources, self._access
                ),
            }
        return {"done": True, "failure": launcher.work(assignment.jobs, assignment.resources)}


class _StopTune(BaseException):
    """Carries an error out through Tune, which would wrap and retry an `Exception`."""


class _AssignmentSearcher(Searcher):
    """Hands Tune each assignment once there is room for it. Tune asks ten times a second."""

    def __init__(self, assignments: Assignments, fit: Fit, wait: NodeWait | None) -> None:
        super().__init__(metric="done", mode="max")
        self.assignments, self.fit, self.wait = assignments, fit, wait
        self.running: dict[str, Assignment] = {}

    def suggest(self, trial_id: str) -> Any:
        running = list(self.running.values())
        try:
            if self.wait:
                self.wait.check([_demand(assignment) for assignment in running])
            assignment = self.assignments.take(
                lambda assignment: not running or self.fit([*running, assignment])
            )
        except Exception as error:
            raise _StopTune(error) from None
        if assignment is None:
            return None if running else Searcher.FINISHED
        self.running[trial_id] = assignment
        return {"assignment": assignment}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if error:
            return  # `_GiveUp` is called next.
        if result and result.get("failure"):
            raise _StopTune(result["failure"].error())
        try:
            self.assignments.finish(self.running.pop(trial_id))
        except Exception as problem:
            raise _StopTune(problem) from None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, but a sweep is resumed from the run folder.


class _GiveUp(tune.Callback):
    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        raise _StopTune(launcher.out_of_retries(trial.config["assignment"].label, trial.get_error()).error())


def _demand(assignment: Assignment) -> Demand:
    return Demand(assignment.resources.workers, assignment.resources.cpus, assignment.resources.gpus)


def run_assignments(name: str, assignments: Assignments, fit: Fit, most: int, wait: NodeWait | None) -> None:
    """Run `assignments`, at most `most` at once, until none is waiting or running."""
    if not assignments.is_waiting():
        return
    os.environ.update(_TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(most + 1))
    # Jobs store their own results, so Tune's folder holds nothing that another node or attempt needs.
    with tempfile.TemporaryDirectory(prefix="ray-tune-", ignore_cleanup_errors=True) as scratch:
        try:
            _tuner(name, _AssignmentSearcher(assignments, fit, wait), scratch).fit()
        except _StopTune as stop:
            raise stop.args[0] from None


def _tuner(name: str, searcher: Searcher, scratch: str) -> tune.Tuner:
    return tune.Tuner(
        tune.with_parameters(TuneTrial, access=Access.here()),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            num_samples=-1,
            reuse_actors=True,
            trial_name_creator=lambda trial: trial.config["assignment"].label,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=name,
            storage_path=scratch,
            callbacks=[_GiveUp()],
            failure_config=tune.FailureConfig(max_failures=launcher.RETRIES),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
