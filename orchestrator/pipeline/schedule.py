"""A sweep's arms through their stages: the cheapest first, and others beside it where there is room."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import replace
from functools import partial

from orchestrator.engine.assignments import Assignment
from orchestrator.pipeline.bookkeeping import Bookkeeper
from orchestrator.pipeline.expected_seconds import ArmEffort
from orchestrator.pipeline.progress.time_left import Part
from orchestrator.pipeline.stages import data, features
from orchestrator.pipeline.stages.context import Sweep
from orchestrator.pipeline.work_queue import WorkQueue
from orchestrator.plan.arm import ArmPlan
from trainables.jobs.progress import TaskReport

_INPUT_STAGES = {"data": data.run, "features": features.run}
_QUICK_SECONDS = 20
"""Inputs that take less are made before training starts, since changing workers in between costs as much."""
_POLL_SECONDS = 0.25


class Schedule:
    """This thread makes each arm's data and features. The executor trains and keeps the books beside it."""

    def __init__(self, sweep: Sweep, stages: Sequence[str], books: Bookkeeper) -> None:
        self._queue = WorkQueue(sweep, stages, self)
        self._sweep = replace(sweep, between_items=self._look_around, coming=self._queue.coming)
        self._stages, self._books, self._executor = stages, books, sweep.executor
        self._training: list[Future[None]] = []
        self._chores: list[Future[None]] = []

    def run(self, arms: Sequence[ArmEffort]) -> dict[str, Exception]:
        """Returns the failure of each arm that did not finish."""
        self._sweep.monitor.expect(
            Part(stage, arm.plan.arm.name, seconds)
            for arm in arms
            for stage, seconds in arm.seconds.items()
            if stage in self._stages
        )
        try:
            for batch in _batches(arms):
                self._wait_until(partial(self._has_room_for, batch))
                for plan in batch:
                    self._make_inputs(plan)
                for plan in batch:
                    self._queue.add(plan)
                if self._queue.is_waiting():
                    self._training.append(self._executor.train(self._queue))
            self._wait_until(lambda: not self._training)
            self._wait_until(lambda: not self._chores)
        finally:
            self._queue.stop()
            wait(self._training)
            wait(self._chores)
        return self._queue.failures

    def task_ended(self, plan: ArmPlan, assignment: Assignment, report: TaskReport) -> None:
        self._books.tracking.task_ended(plan, assignment, report)

    def trial_ended(self, plan: ArmPlan) -> None:
        if plan.arm.spec.track:
            self._chores.append(self._executor.alongside(partial(self._books.tracking.send_trials, plan)))

    def stage_ended(self, plan: ArmPlan, stage: str, trained: bool, is_last: bool) -> None:
        entry = partial(self._books.stage_ended, plan, stage, trained, is_last)
        self._chores.append(self._executor.alongside(entry))

    def _has_room_for(self, batch: Sequence[ArmPlan]) -> bool:
        """Whether these arms' inputs can be made without holding up an earlier arm."""
        claims = [*self._queue.running(), *self._queue.coming()]
        return not claims or self._executor.spare(claims, any(map(features.takes_a_gpu, batch))) > 0

    def _make_inputs(self, plan: ArmPlan) -> None:
        monitor = self._sweep.monitor
        for stage, run in _INPUT_STAGES.items():
            if stage in self._stages:
                with monitor.stage(stage, plan.arm.name):
                    run(plan, self._sweep)
                self.stage_ended(plan, stage, False, monitor.stages[stage].state == "done")

    def _wait_until(self, is_over: Callable[[], bool]) -> None:
        while True:
            self._look_around()
            if is_over():
                return
            wait([*self._training, *self._chores], _POLL_SECONDS, FIRST_EXCEPTION)

    def _look_around(self) -> None:
        """Raise the error of anything that ran beside this thread, and bring the report up to date."""
        for futures in (self._training, self._chores):
            for future in [future for future in futures if future.done()]:
                futures.remove(future)
                future.result()
        if not self._chores and self._books.is_report_due():
            self._chores.append(self._executor.alongside(self._books.update_report))


def _batches(arms: Sequence[ArmEffort]) -> list[list[ArmPlan]]:
    """The arms in order, in groups whose inputs are made together."""
    batches: list[list[ArmPlan]] = []
    delay = 0.0
    for arm in arms:
        delay += arm.inputs
        if not batches or delay > _QUICK_SECONDS:
            batches.append([])
            delay = 0.0
        batches[-1].append(arm.plan)
    return batches
