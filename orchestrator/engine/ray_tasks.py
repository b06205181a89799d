"""Each assignment is a Ray task with its name and hyperparameters, whose log holds its configs and scores.

That is how the dashboard shows it: it has no page for Tune or Train, and a reused actor keeps its first name.
Ray keeps the processes of tasks, so a trial finds torch loaded.
"""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
from ray.exceptions import NodeDiedError, OutOfMemoryError, RayActorError, RayError, WorkerCrashedError

from datagen.common.errors import MethodError, UserError
from datagen.common.this_machine import collect_garbage_less_often
from orchestrator.engine.assignment_board import Board, Restarted, Started
from orchestrator.engine.assignments import Assignment
from orchestrator.engine.failures import InterruptionError
from trainables.jobs.progress import TaskReport

_CAUSES = {
    OutOfMemoryError: "its node ran out of memory",
    NodeDiedError: "its node was lost",
    WorkerCrashedError: "its worker died",
    RayActorError: "one of its processes died",
}
_ENDING_SECONDS = 10


def attempt(label: str, board: Board) -> Iterator[TaskReport]:
    """Run an assignment from its checkpoints, and yield its reports.

    It raises `InterruptionError` where another attempt may succeed, `WithdrawnError`, or the arm's failure.
    """
    assignment, seen = board.assignment(label)[0], board.count(label)
    task = _launch(assignment, board)
    try:
        events = board.events(label, seen, task.future())
        yield from (event for event in events if isinstance(event, TaskReport))
        ray.get(task)
    except RayError as error:
        raise meaning_of(error) from None
    finally:
        ray.cancel(task, force=True)
        ray.wait([task], timeout=_ENDING_SECONDS)


def meaning_of(error: BaseException) -> UserError | MethodError | InterruptionError:
    """Of an error that came through Ray."""
    text = str(error)
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    if isinstance(error, UserError | MethodError | InterruptionError):
        return error
    if isinstance(error, RayError):
        known = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        return InterruptionError(next(known, f"Ray said: {' '.join(str(error).split())[:300].rstrip('.')}"))
    return MethodError(f"{text}\n", f"A worker raised {type(error).__name__}")


def _launch(assignment: Assignment, board: Board) -> Any:
    """Ray would retry a task in silence, so that is left to the caller."""
    resources = assignment.resources
    held = (
        {"num_cpus": 0} if assignment.on_train else {"num_cpus": resources.cpus, "num_gpus": resources.gpus}
    )
    task = _on_train if assignment.on_train else _on_a_gpu if resources.gpus else _on_cpus
    outside_tunes_bundle = {"scheduling_strategy": "DEFAULT"}
    named = task.options(name=assignment.title, max_retries=0, **outside_tunes_bundle, **held)
    return named.remote(assignment.label, board)


def _train_here(label: str, board: Board) -> None:
    collect_garbage_less_often()
    assignment, access = board.assignment(label)
    access.grant()
    _log_configs(assignment)
    from orchestrator.engine.run_assignment import work  # It imports torch.

    def progress(report: TaskReport) -> None:
        _log_event(report)
        board.post(label, report)

    board.post(label, Started())
    work(assignment, progress, "cuda" if assignment.resources.gpus else "cpu")


def _train_on_workers(label: str, board: Board) -> None:
    collect_garbage_less_often()
    assignment, seen = board.assignment(label)[0], board.count(label)
    _log_configs(assignment)
    from orchestrator.engine.ray_train import fit

    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(fit, assignment, board)
        for event in board.events(label, seen, run):
            _log_event(event)
        run.result()


_on_cpus: Any = ray.remote(_train_here)
_on_a_gpu: Any = ray.remote(max_calls=1)(_train_here)
"""CUDA can neither give all its memory back nor move to another GPU, so the process ends with the task."""
_on_train: Any = ray.remote(_train_on_workers)


def _log_configs(assignment: Assignment) -> None:
    for label, config in assignment.configs.items():
        _log(f"{label} has the config {json.dumps(config)}")


def _log_event(event: object) -> None:
    if isinstance(event, TaskReport):
        _log(f"{event.label}, {event}")
    elif isinstance(event, Restarted):
        _log(f"It restarts, because {event.cause}.")


def _log(line: str) -> None:
    """A task's page opens on its standard error."""
    print(line, file=sys.stderr, flush=True)
