"""The training work of all arms, in the order in which their results are wanted."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from datagen.common.errors import MethodError, UserError
from datagen.storage.filesystems import DiskFullError
from orchestrator.engine.assignments import Assignment
from orchestrator.pipeline.stages.context import Sweep, TrainingStage
from orchestrator.pipeline.stages.final import FinalStage
from orchestrator.pipeline.stages.search import search_stage
from orchestrator.plan.arm import ArmPlan
from trainables.jobs.job import Resources
from trainables.jobs.progress import TaskReport

_STAGES: dict[str, Callable[[ArmPlan, Sweep], TrainingStage]] = {"search": search_stage, "final": FinalStage}


class StoppedError(Exception):
    """The sweep is ending, so no more work is handed out."""


class Listener(Protocol):
    """It is called while the queue is locked, so it must be quick."""

    def task_ended(self, plan: ArmPlan, assignment: Assignment, report: TaskReport) -> None: ...

    def trial_ended(self, plan: ArmPlan) -> None: ...

    def stage_ended(self, plan: ArmPlan, stage: str, trained: bool, is_last: bool) -> None:
        """`is_last` says that every other arm has finished this stage already."""


@dataclass
class _Arm:
    plan: ArmPlan
    stages: Iterator[str]
    """Those that have not begun."""
    stage: str = ""
    work: TrainingStage | None = None
    """None once it has finished or failed."""
    waiting: list[Assignment] = field(default_factory=list)
    running: list[Assignment] = field(default_factory=list)
    worked: bool = False


class WorkQueue:
    """An arm's assignments go before those of every arm that was added later. Any thread may call it."""

    def __init__(self, sweep: Sweep, stages: Sequence[str], listener: Listener) -> None:
        self._sweep, self._listener, self.say = sweep, listener, sweep.monitor.say
        self._stages = [stage for stage in stages if stage in _STAGES]
        self._arms: list[_Arm] = []
        self._held: list[_Arm] = []
        """Arms with `from`, until that arm's search has ended."""
        self._searched: set[str] = set()
        self._is_stopped = False
        self._lock = threading.Lock()
        self.failures: dict[str, Exception] = {}
        """The first of each arm that has failed."""

    def add(self, plan: ArmPlan) -> None:
        """Once its data and features are stored."""
        with self._lock:
            self._arms.append(arm := _Arm(plan, iter(self._stages)))
            if plan.arm.winner and self._stages:
                self._held.append(arm)
            else:
                self._advance(arm)
            self._release()

    def take(self, fits: Callable[[Assignment], bool]) -> Assignment | None:
        with self._lock:
            if self._is_stopped:
                raise StoppedError
            for arm in self._arms:
                if arm.waiting and fits(arm.waiting[0]):
                    arm.running.append(assignment := arm.waiting.pop(0))
                    arm.worked = True
                    self._sweep.monitor.begin(arm.stage, arm.plan.arm.name)
                    self._sweep.monitor.worked(arm.stage)
                    return assignment
            return None

    def hear(self, assignment: Assignment, report: TaskReport) -> None:
        with self._lock:
            if (arm := self._arm_of(assignment)).work:
                arm.work.counter.hear(report)
            self._listener.task_ended(arm.plan, assignment, report)

    def finish(self, assignment: Assignment, failure: Exception | None = None) -> None:
        with self._lock:
            arm = self._arm_of(assignment)
            arm.running.remove(assignment)
            self._sweep.monitor.pause(arm.stage, arm.plan.arm.name)
            if arm.work and failure:
                self._fail(arm, failure)
            elif arm.work:
                arm.work.counter.finish(assignment.jobs)
                self._advance(arm)
                if assignment.kind == "trial":
                    self._listener.trial_ended(arm.plan)
            self._release()

    def stop(self) -> None:
        self._is_stopped = True

    def is_waiting(self) -> bool:
        with self._lock:
            return not self._is_stopped and any(arm.waiting for arm in self._arms)

    def running(self) -> list[Resources]:
        with self._lock:
            return [assignment.resources for arm in self._arms for assignment in arm.running]

    def coming(self) -> list[Resources]:
        """What waits, and what the next wave or the final runs of each unfinished search may want at once."""
        with self._lock:
            waiting = [assignment.resources for arm in self._arms for assignment in arm.waiting]
            searching = [arm.plan for arm in self._arms if arm.work and arm.stage == "search"]
        later = (
            (plan, max(plan.final_runs, min(plan.trials, plan.arm.spec.search.wave))) for plan in searching
        )
        return [*waiting, *(plan.resources for plan, runs in later for _ in range(runs))]

    def _arm_of(self, assignment: Assignment) -> _Arm:
        return next(arm for arm in self._arms if assignment in arm.running)

    def _release(self) -> None:
        for arm in [arm for arm in self._held if arm.plan.arm.winner in {*self._searched, *self.failures}]:
            self._held.remove(arm)
            if (winner := arm.plan.arm.winner) in self._searched:
                self._advance(arm)
            else:
                arm.stage = next(arm.stages)
                self._fail(
                    arm, UserError(f"{arm.plan.arm.name} takes its config from {winner}, which has failed.")
                )

    def _advance(self, arm: _Arm) -> None:
        """Collect the arm's new assignments, going on to its next stage whenever one has none left."""
        monitor, name = self._sweep.monitor, arm.plan.arm.name
        while True:
            if arm.work:
                try:
                    arm.waiting += arm.work.new_assignments()
                except UserError as failure:
                    return self._fail(arm, failure)
                if arm.waiting or arm.running:
                    return None
                self._searched.add(name)
                self._listener.stage_ended(arm.plan, arm.stage, arm.worked, monitor.finish(arm.stage, name))
            if (stage := next(arm.stages, None)) is None:
                arm.work = None
                return None
            arm.stage, arm.work = stage, _STAGES[stage](arm.plan, self._sweep)
            monitor.count(stage, name, arm.work.unit, arm.work.total, arm.work.done)

    def _fail(self, arm: _Arm, failure: Exception) -> None:
        """What the arm has running may finish, and is kept for the next sweep."""
        if isinstance(failure, DiskFullError):
            raise failure
        name = arm.plan.arm.name
        self.failures[name], arm.work, arm.waiting = failure, None, []
        gist = failure.gist if isinstance(failure, MethodError) else str(failure)
        self.say(f"The arm {name} has failed, and any others go on. {gist}")
        for stage in (arm.stage, *arm.stages):
            self._sweep.monitor.finish(stage, name, failed=True)
