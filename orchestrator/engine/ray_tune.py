"""Trials on Ray Tune. Its actors import this module, so it leaves torch and Optuna to those who need them.

One Tune run takes the trials of every arm. A run for each arm would start its actors anew, and Ray does not
support several at once. An actor holds no CPU: it starts the trial's named task, and passes on its reports.
"""

import logging
import os
import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import cloudpickle, tune
from ray.tune.search import Searcher

from datagen.common.records import Config
from orchestrator.engine.assignment_board import Board, Ended, Restarted, WithdrawnError
from orchestrator.engine.assignments import Assignment
from orchestrator.engine.failures import RESTARTS, InterruptionError, out_of_restarts
from orchestrator.engine.ray_tasks import attempt, meaning_of
from trainables.jobs.progress import TaskReport

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # Jobs store their own results, so Tune's snapshots are never read.
}
_IDLE_SECONDS = 120
"""Without a trial for this long, Tune ends, so that its last actor keeps no node up."""
_ENDING_SECONDS = 15
_log = logging.getLogger("ray.orchestrator")


class TuneTrial(tune.Trainable):
    """Its config is the trial's hyperparameters, and each step is one task of the stream."""

    @classmethod
    def default_resource_request(cls, config: Config) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"memory": 1e6}])

    def __repr__(self) -> str:
        return "Tune"

    def setup(self, config: Config, board: Board | None = None) -> None:
        assert board
        self._board = board
        self.reset_config(config)

    def reset_config(self, new_config: Config) -> bool:
        self._reports: Iterator[TaskReport] | None = None
        self._latest: dict[str, float] = {}
        return True

    def step(self) -> dict[str, Any]:
        """An interruption is raised, for `FailureConfig`. A failure would only come again, so it is a result."""
        self._reports = self._reports or attempt(self.trial_name, self._board)
        try:
            self._latest = next(self._reports).metrics
        except (StopIteration, WithdrawnError):
            return {**self._latest, "done": True}
        except InterruptionError:
            raise
        except Exception as failure:
            return {**self._latest, "done": True, "failure": failure}
        return dict(self._latest)


class Tuning:
    """Tune in a thread of its own. Each trial that is added ends with an `Ended` on the board."""

    def __init__(self, name: str, board: Board, most: int) -> None:
        os.environ.update(_TUNE_SETTINGS, TUNE_MAX_PENDING_TRIALS_PG=str(most + 1))
        self._name, self._board = name, board
        self._thread = ThreadPoolExecutor(1, "tune")
        self._searcher: _SweepSearcher | None = None
        self._run: Future[None] | None = None

    def add(self, trial: Assignment) -> None:
        if not (self._searcher and self._searcher.accept(trial)):
            self._searcher = _SweepSearcher(trial)
            self._run = self._thread.submit(self._fit, self._searcher)

    def check(self) -> None:
        """Raise any error that has ended Tune."""
        if self._run and self._run.done():
            self._run.result()

    def close(self) -> None:
        """Once every trial has ended or is withdrawn."""
        if self._searcher:
            self._searcher.close()
        self._thread.shutdown()

    def _fit(self, searcher: "_SweepSearcher") -> None:
        trainable = tune.with_parameters(TuneTrial, board=self._board)
        trainable.__qualname__ = TuneTrial.__name__
        # Jobs store their own results, so Tune's folder holds nothing that another node or attempt needs.
        scratch = tempfile.TemporaryDirectory(prefix="ray-tune-", ignore_cleanup_errors=True)
        with scratch as storage, suppress(_StopTune):
            tune.Tuner(
                trainable,
                tune_config=tune.TuneConfig(
                    search_alg=searcher,
                    num_samples=-1,
                    reuse_actors=True,
                    trial_name_creator=lambda trial: searcher.running[trial.trial_id],
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name=self._name,
                    storage_path=storage,
                    callbacks=[_Outcomes(self._board)],
                    failure_config=tune.FailureConfig(max_failures=RESTARTS),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    verbose=0,
                ),
            ).fit()


class _StopTune(BaseException):
    """Leaves Tune, which would wrap and retry an `Exception`."""


class _SweepSearcher(Searcher):
    """Hands Tune what each arm's `OptunaSearch` has proposed, in the order of the arms."""

    def __init__(self, first: Assignment) -> None:
        super().__init__()
        self.running: dict[str, str] = {}
        """Labels by Tune's id."""
        self._ready: queue.SimpleQueue[Assignment | None] = queue.SimpleQueue()
        self._ready.put(first)
        self._closed_at: float | None = None
        self._lock = threading.Lock()

    def accept(self, trial: Assignment) -> bool:
        with self._lock:
            if self._closed_at is None:
                self._ready.put(trial)
            return self._closed_at is None

    def close(self) -> None:
        self._closed_at = time.monotonic()
        self._ready.put(None)

    def suggest(self, trial_id: str) -> Any:
        if self._closed_at is not None and self.running:
            if time.monotonic() > self._closed_at + _ENDING_SECONDS:
                raise _StopTune
            return None
        if self._closed_at is not None:
            return Searcher.FINISHED
        try:
            trial = self._ready.get(block=not self.running, timeout=_IDLE_SECONDS)
        except queue.Empty:
            with self._lock:
                if not self.running and self._ready.empty():
                    self._closed_at = time.monotonic()
            return None
        if trial is None:
            return None
        self.running[trial_id] = trial.label
        return trial.hyperparameters

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        del self.running[trial_id]

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, but a sweep is resumed from the run folder.


class _Outcomes(tune.Callback):
    def __init__(self, board: Board) -> None:
        self._board = board

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        last = trial.last_result
        scores = {key: last[key] for key in ("task", "val_accuracy") if key in last}
        _log.info("Tune finished %s with the config %s: %s", trial, trial.config, scores)
        self._board.post(str(trial), Ended(last.get("failure")))

    def on_trial_recover(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._board.post(str(trial), Restarted(_cause(trial)))

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._board.post(str(trial), Ended(out_of_restarts(str(trial), _cause(trial))))


def _cause(trial: Any) -> str:
    """`Trial.get_error` looks in Tune's storage, which gets the file only at the end."""
    if not trial.pickled_error_file:
        return "Tune could not start it"
    return str(meaning_of(cloudpickle.loads(Path(trial.pickled_error_file).read_bytes())))
