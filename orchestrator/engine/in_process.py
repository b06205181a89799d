"""All work in this process, without Ray, so that a debugger reaches it. It stores the same bytes."""

import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import TYPE_CHECKING, Any

from datagen.common.errors import MethodError, UserError
from datagen.pool_work import Pool, Work
from orchestrator.engine.assignments import Assignment, Assignments
from orchestrator.engine.cluster.interrupting import interrupted_by
from orchestrator.engine.executor import Executor
from orchestrator.engine.failures import InterruptionError
from orchestrator.engine.studies import PlainStudy, Study
from orchestrator.engine.timeouts import Silence
from trainables.jobs.progress import TaskReport

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

_POLL_SECONDS = 0.25


class InProcess(Executor):
    def start(self) -> None:
        """There is nothing to start."""

    def map(self, step: str, work: Work, items: int, pool: Pool) -> Generator[int, None, None]:
        if pool.threads:
            yield from _on_threads(work, items, pool.size)
            return
        for item in range(items):
            work(item)
            yield item

    def train(self, assignments: Assignments) -> Future[None]:
        while assignment := assignments.take(lambda _: True):
            assignments.finish(assignment, _failure_of(assignment, assignments))
        return _finished()

    def alongside(self, task: Callable[[], None]) -> Future[None]:
        task()
        return _finished()

    def new_study(self, space: Mapping[str, Any], sampler: "BaseSampler") -> Study:
        return PlainStudy(space, sampler)

    def check_workers(self, arm: str, workers: int) -> None:
        if workers > 1:
            raise UserError(f"The arm {arm} has {workers} workers, which need Ray. Leave out --in-process.")


def _failure_of(assignment: Assignment, assignments: Assignments) -> Exception | None:
    """Carry it out."""
    from orchestrator.engine.run_assignment import work  # It imports torch.

    silence = Silence(assignment, assignments.say)

    def progress(report: TaskReport) -> None:
        silence.heard()
        assignments.hear(assignment, report)

    silence.heard()
    try:
        with interrupted_by(silence.check, _POLL_SECONDS, assignments.say):
            work(assignment, progress, "cuda" if assignment.resources.gpus else "cpu")
    except (UserError, MethodError) as failure:
        return failure
    except InterruptionError as cause:
        return UserError(f"{assignment.label} stopped, because {cause}. Run the same command again.")
    return None


def _on_threads(work: Work, items: int, size: int) -> Iterator[int]:
    threads = ThreadPoolExecutor(size)
    with warnings.catch_warnings():  # Threads that each set the filters would leave them changed.
        try:
            futures = {threads.submit(work, item): item for item in range(items)}
            for future in as_completed(futures):
                future.result()
                yield futures[future]
        finally:
            threads.shutdown(cancel_futures=True)


def _finished() -> Future[None]:
    future: Future[None] = Future()
    future.set_result(None)
    return future
