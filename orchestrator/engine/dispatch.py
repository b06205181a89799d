"""The driver's side of training on Ray: it hands out assignments as there is room, and follows them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from ray.exceptions import RayError
from ray.util import remove_placement_group

from datagen.common.errors import MethodError, UserError
from datagen.features.backbones.hub import Access
from orchestrator.engine.assignment_board import Board, Ended, Reserved, Restarted, WithdrawnError
from orchestrator.engine.assignments import Assignment, Assignments
from orchestrator.engine.cluster.waiting import Demand, NodeWait
from orchestrator.engine.failures import RESTARTS, InterruptionError, out_of_restarts
from orchestrator.engine.ray_tasks import attempt
from orchestrator.engine.ray_tune import Tuning
from orchestrator.engine.timeouts import Silence
from trainables.jobs.job import Resources
from trainables.jobs.progress import TaskReport

Fit = Callable[[Sequence[Resources]], bool]
"""Whether some runs can all run at once. Ray would queue them, but not in the order of their arms."""


class Dispatcher:
    """Trials go to Tune. Each other assignment has a thread, which waits for its task."""

    def __init__(self, name: str, fit: Fit, most: int, wait: NodeWait | None) -> None:
        self._fit, self._wait, self._board = fit, wait, Board()
        self._tuning, self._threads = Tuning(name, self._board, most), ThreadPoolExecutor(most, "final")
        self._finals: list[Future[None]] = []
        self._reserved: dict[str, Any] = {}
        self._running: dict[str, tuple[Assignment, Silence]] = {}

    def run(self, assignments: Assignments) -> None:
        """Until none is waiting or running."""
        while True:
            while assignment := assignments.take(self._fits):
                self._start(assignment, assignments)
            if not self._running:
                return
            for label, event in self._board.news():
                if label in self._running:
                    self._hear(label, event, assignments)
            self._look_around(assignments)

    def close(self) -> None:
        """End whatever still runs."""
        with suppress(RayError):
            for label in self._running:
                self._board.withdraw(label)
            for label, event in self._board.news() if self._running else ():
                if isinstance(event, Reserved):
                    self._reserved[label] = event.group
        self._tuning.close()
        self._threads.shutdown()
        for label in list(self._reserved):
            self._free(label)
        self._board.close()

    def _fits(self, assignment: Assignment) -> bool:
        running = [assignment.resources for assignment, _ in self._running.values()]
        return not running or self._fit([*running, assignment.resources])

    def _start(self, assignment: Assignment, assignments: Assignments) -> None:
        self._board.offer(assignment, Access.here())
        self._running[assignment.label] = assignment, Silence(assignment, assignments.say)
        if assignment.kind == "trial":
            self._tuning.add(assignment)
        else:
            self._finals.append(self._threads.submit(self._finish_seeds, assignment.label))

    def _finish_seeds(self, label: str) -> None:
        with suppress(WithdrawnError):
            self._board.post(label, Ended(self._with_restarts(label)))

    def _with_restarts(self, label: str) -> Exception | None:
        """Train restarts its own workers. This covers its controller, and methods that need no Train."""
        for left in reversed(range(RESTARTS + 1)):
            try:
                for _ in attempt(label, self._board):
                    pass
                return None
            except (UserError, MethodError) as failure:
                return failure
            except InterruptionError as interruption:
                cause = str(interruption)
            if left:
                self._board.post(label, Restarted(cause))
        return out_of_restarts(label, cause)

    def _hear(self, label: str, event: object, assignments: Assignments) -> None:
        assignment, silence = self._running[label]
        if isinstance(event, Ended):
            self._end(assignment, event.failure, assignments)
        elif isinstance(event, Reserved):
            self._reserved[label] = event.group
        elif isinstance(event, Restarted):
            self._free(label)
            silence.pause()
            assignments.say(f"{label} restarts from its last checkpoint, because {event.cause}.")
        else:
            silence.heard()
        if isinstance(event, TaskReport):
            assignments.hear(assignment, event)

    def _end(self, assignment: Assignment, failure: Exception | None, assignments: Assignments) -> None:
        self._board.withdraw(assignment.label)
        self._free(assignment.label)
        del self._running[assignment.label]
        assignments.finish(assignment, failure)

    def _free(self, label: str) -> None:
        if group := self._reserved.pop(label, None):
            remove_placement_group(group)

    def _look_around(self, assignments: Assignments) -> None:
        self._tuning.check()
        for final in [final for final in self._finals if final.done()]:
            self._finals.remove(final)
            final.result()
        for assignment, silence in list(self._running.values()):
            try:
                silence.check()
            except UserError as timeout:
                self._end(assignment, timeout, assignments)
        if self._wait:
            needs = (assignment.resources for assignment, _ in self._running.values())
            self._wait.check([Demand(each.workers, each.cpus, each.gpus) for each in needs])
