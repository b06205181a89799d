"""A sweep's trials and seeds, each to its arm's tracker: after every task, and once more when it has ended."""

import threading
from collections.abc import Callable, Mapping

from orchestrator.engine.assignments import Assignment
from orchestrator.pipeline.tracking.ledger import Ledger
from orchestrator.pipeline.tracking.records import ArmRecords
from orchestrator.pipeline.tracking.trackers import Tracker
from orchestrator.plan.arm import ArmPlan
from orchestrator.report.results.collecting import arm_results
from orchestrator.run_folder.layout import ArmFolder, RunFolder
from orchestrator.run_folder.run_json import ArmRecord
from trainables.jobs.progress import TaskReport


class Tracking:
    """Any thread may call it. For an arm without `track` it does nothing."""

    def __init__(
        self,
        run: RunFolder,
        folders: Mapping[str, ArmFolder],
        entries: Mapping[str, ArmRecord],
        say: Callable[[str], None],
    ) -> None:
        self._run, self._folders, self._entries, self._say = run, folders, entries, say
        self._ledger: Ledger | None = None
        self._trackers: dict[str, Tracker] = {}
        self._lock = threading.Lock()

    def task_ended(self, plan: ArmPlan, assignment: Assignment, report: TaskReport) -> None:
        if (tracker := self._tracker(plan)) and (record := self._records(plan).running(assignment, report)):
            tracker.send(record)

    def send_trials(self, plan: ArmPlan) -> None:
        """Those that have ended, in this sweep or an earlier one."""
        if tracker := self._tracker(plan):
            for record in self._records(plan).trials(tracker.ended()):
                tracker.send(record)

    def send_seeds(self, plan: ArmPlan) -> None:
        """Once the arm has its metrics."""
        if tracker := self._tracker(plan):
            name = plan.arm.name
            for record in self._records(plan).seeds(arm_results(self._run, name, self._entries[name])):
                tracker.send(record)

    def close(self, patient: bool) -> None:
        """`patient` waits until all is sent, or a tracker has failed once more."""
        while self._trackers:
            if complaint := self._trackers.popitem()[1].close(patient):
                self._say(complaint)

    def _records(self, plan: ArmPlan) -> ArmRecords:
        return ArmRecords(plan, self._folders[plan.arm.name])

    def _tracker(self, plan: ArmPlan) -> Tracker | None:
        if not (name := plan.arm.spec.track):
            return None
        with self._lock:
            self._ledger = self._ledger or Ledger(self._run.folder)
            if name not in self._trackers:
                self._trackers[name] = Tracker(name, self._ledger)
            return self._trackers[name]
