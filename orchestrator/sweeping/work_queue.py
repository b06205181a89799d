"""The training work of all arms, in the order in which their results are wanted."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.executors.executor import Assignment
from orchestrator.plan.arm import ArmPlan
from orchestrator.stages.context import Sweep, TrainingStage
from orchestrator.stages.final import FinalStage
from orchestrator.stages.search import SearchStage

_STAGES: dict[str, Callable[[ArmPlan, Sweep], TrainingStage]] = {"search": SearchStage, "final": FinalStage}


class StoppedError(Exception):
    """The sweep is ending, so no more work is handed out."""


@dataclass
class _Arm:
    plan: ArmPlan
    stages: Iterator[str]
    """Those that have not begun."""
    stage: str = ""
    work: TrainingStage | None = None
    waiting: list[Assignment] = field(default_factory=list)
    running: list[Assignment] = field(default_factory=list)
    worked: bool = False


class WorkQueue:
    """An arm's assignments go before those of every arm that was added later. Any thread may call it."""

    def __init__(
        self, sweep: Sweep, stages: Sequence[str], on_end: Callable[[ArmPlan, str, bool, bool], None]
    ) -> None:
        """`on_end` gets an arm, a stage that it has finished, whether it trained, and whether it is the last."""
        self._sweep, self._on_end = sweep, on_end
        self._stages = [stage for stage in stages if stage in _STAGES]
        self._arms: list[_Arm] = []
        self._is_stopped = False
        self._lock = threading.Lock()

    def add(self, plan: ArmPlan) -> None:
        """Once its data and features are stored."""
        with self._lock:
            self._arms.append(arm := _Arm(plan, iter(self._stages)))
            self._advance(arm)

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

    def finish(self, assignment: Assignment) -> None:
        with self._lock:
            arm = next(arm for arm in self._arms if assignment in arm.running)
            arm.running.remove(assignment)
            self._sweep.monitor.pause(arm.stage, arm.plan.arm.name)
            self._advance(arm)

    def stop(self) -> None:
        self._is_stopped = True

    def is_waiting(self) -> bool:
        with self._lock:
            return not self._is_stopped and any(arm.waiting for arm in self._arms)

    def unfinished(self) -> list[Assignment]:
        """The assignments that are running or waiting."""
        with self._lock:
            return [assignment for arm in self._arms for assignment in (*arm.running, *arm.waiting)]

    def _advance(self, arm: _Arm) -> None:
        """Collect the arm's new assignments, going on to its next stage whenever one has none left."""
        monitor, name = self._sweep.monitor, arm.plan.arm.name
        while True:
            if arm.work:
                arm.waiting += arm.work.new_assignments()
                if arm.waiting or arm.running:
                    return
                self._on_end(arm.plan, arm.stage, arm.worked, monitor.finish(arm.stage, name))
            if (stage := next(arm.stages, None)) is None:
                return
            arm.stage, arm.work = stage, _STAGES[stage](arm.plan, self._sweep)
            monitor.count(stage, name, arm.work.unit, arm.work.total, arm.work.done)
