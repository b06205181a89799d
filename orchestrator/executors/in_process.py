"""All work in this process, without Ray, so that a debugger reaches it. It stores the same bytes."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from datagen.common.errors import UserError
from datagen.workers.work import Pool, Work
from orchestrator.executors.executor import Assignment, Assignments, Executor
from trainables.jobs.job import stacks


class InProcess(Executor):
    def start(self) -> None:
        """There is nothing to start."""

    def map(self, step: str, work: Work, items: int, pool: Pool) -> Iterator[int]:
        if pool.threads:
            yield from _on_threads(work, items, pool.size)
            return
        for item in range(items):
            work(item)
            yield item

    def train(self, assignments: Assignments) -> Future[None]:
        from trainables.jobs.entry import run_stack

        while assignment := assignments.take(lambda _: True):
            for stack in stacks(assignment.jobs, assignment.resources.stack):
                run_stack(stack, assignment.resources, None, "cuda" if assignment.resources.gpus else "cpu")
            assignments.finish(assignment)
        return _finished()

    def alongside(self, task: Callable[[], None]) -> Future[None]:
        task()
        return _finished()

    def has_room_beside(self, running: Sequence[Assignment]) -> bool:
        return not running

    def check_workers(self, arm: str, workers: int) -> None:
        if workers > 1:
            raise UserError(f"The arm {arm} has {workers} workers, which need Ray. Leave out --in-process.")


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
