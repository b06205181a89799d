"""What follows from each finished stage: the run's record, an arm's row, the results and the report."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress

from datagen.common.errors import MethodError, UserError
from orchestrator.pipeline.keeping_source import KeptSource
from orchestrator.pipeline.options import Options
from orchestrator.pipeline.provenance import arm_provenance, caveats, provenance
from orchestrator.pipeline.resuming import Admission
from orchestrator.pipeline.stages.context import Sweep
from orchestrator.pipeline.stages.features import object_notes
from orchestrator.pipeline.tracking.live import Tracking
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.counting import data_card
from orchestrator.report.build import write_report
from orchestrator.report.results.collecting import arm_results, write_results
from orchestrator.report.results.own_metrics import add_metrics
from orchestrator.report.results.study import Study, study_of
from orchestrator.report.tables.summary import row_in_words

_REST = 9
"""After writing a report, wait this many times as long. Reports then take at most a tenth of one CPU."""
_FIRST_REPORT_SECONDS = 20
"""A sweep that ends sooner writes only its last report."""
_SAVES_A_STAGE = 5
"""The record holds every arm, so writing it after each would take time that grows with their square."""


class Bookkeeper:
    """One thread at a time may call it."""

    def __init__(self, sweep: Sweep, admission: Admission, options: Options, source: KeptSource) -> None:
        self._source = source
        self._sweep, self._admission, self._options = sweep, admission, options
        self._monitor, self._run, self._record = sweep.monitor, admission.run, admission.record
        self._today = provenance(sweep.executor.capacity)
        if not self._record.provenance.packages:
            self._record.provenance = self._today.model_copy(deep=True)
        self.tracking = Tracking(self._run, sweep.arms, admission.entries, sweep.monitor.say)
        self._unfinished = {plan.arm.name for plan in sweep.plans}
        self._said: set[str] = set()
        self._unsaved = 0
        """How many arms have ended a stage since the record was written."""
        self._is_report_behind = False
        self._next_report = time.monotonic() + _FIRST_REPORT_SECONDS

    def save(self) -> None:
        """The record describes the results that it shows, and so no replacement before it is in place."""
        plans = self._sweep.plans
        shown = [plan for plan in plans if not self._admission.is_replacing(plan.arm.name)]
        self._record.provenance.arms.update({plan.arm.name: arm_provenance(plan) for plan in shown})
        if len(shown) == len(plans):
            self._record.command = self._options.command
        self._admission.save()
        self._source.add(self._record.experiment, self._record.description, shown)
        self._unsaved = 0
        for notice in self._admission.take_notices():
            self._monitor.say(notice)

    def stage_ended(self, plan: ArmPlan, stage: str, trained: bool, is_last: bool) -> None:
        """`is_last` says that every other arm has finished this stage already."""
        if stage == "data":
            self._record_data_card(plan)
        if stage == "features":
            self._record_object_notes(plan)
        today = self._today.model_copy(update={"arms": self._record.provenance.arms})
        if has_new_origin := trained and today != self._record.provenance:
            self._record.provenance = today
        if is_last:
            self._record_time(stage)
        self._admission.settle(plan.arm.name, stage)
        self._unsaved += 1
        if is_last or has_new_origin or self._unsaved * _SAVES_A_STAGE >= len(self._sweep.plans):
            self.save()
        if stage == "final":
            self._arm_ended(plan, trained)
        if stage == "final" and self.is_report_due():
            self.update_report()
        if stage == "search":
            self.tracking.send_trials(plan)

    def is_report_due(self) -> bool:
        """The last arm is left to `finish`."""
        return self._is_report_behind and bool(self._unfinished) and time.monotonic() > self._next_report

    def update_report(self) -> None:
        """Put the arms that have finished since into the results, and the report."""
        started = time.monotonic()
        self._write()
        self._next_report = time.monotonic() + _REST * (time.monotonic() - started)

    def stopped_early(self) -> None:
        """A failure to write must not hide what stopped the sweep."""
        self.tracking.close(patient=False)
        if self._unsaved:
            with suppress(UserError, OSError):
                self.save()
        if not self._is_report_behind:
            return
        self._monitor.say("Stopping. The results of the finished arms are being written.")
        try:
            self.update_report()
        except (UserError, OSError) as error:
            self._monitor.say(f"They could not be written: {error}")

    def finish(self, failures: Mapping[str, Exception]) -> None:
        """Report on the arms that have finished, and then raise the failures of the others."""
        stages, has_results = self._options.stages, len(failures) < len(self._sweep.plans)
        if "search" in stages and not failures and not self._has_completed_trial():
            raise UserError(
                "No trial completed, so there is nothing to test. Try a lower `lr`, with --redo search."
            )
        if "report" in stages and has_results:
            with self._monitor.stage("report"):
                if self._write(force="report" in self._sweep.redo):
                    self._monitor.worked("report")
            self._record_time("report")
            self.save()
        elif failures:
            self._write_results_only()
        self.tracking.close(patient=True)
        if failures:
            raise _joined(
                failures, f"The other arms have finished, in {self._run.folder}." if has_results else ""
            )

    def _write_results_only(self) -> None:
        self.save()
        write_results(self._run)
        self._is_report_behind = False

    def _arm_ended(self, plan: ArmPlan, trained: bool) -> None:
        name = plan.arm.name
        entry = self._record.arms[name]
        folder = self._run.arm(name, entry)
        if "report" in self._sweep.redo and "report" in self._options.stages:
            folder.folder.delete("metrics")
        if plan.arm.spec.metrics:
            add_metrics(folder, plan.arm.spec.metrics)
        self.tracking.send_seeds(plan)
        self._unfinished.remove(name)
        if trained and not self._admission.is_replacing(name):
            self._is_report_behind = True
            self._monitor.say(row_in_words(name, arm_results(self._run, name, entry)))

    def _write(self, force: bool = False) -> bool:
        """Returns whether the report had to be drawn."""
        if self._unsaved:
            self.save()
        study, is_drawn = self._study(), False
        if "report" in self._options.stages:
            is_drawn = write_report(study, self._run.folder, force=force)
        self._is_report_behind = False
        return is_drawn

    def _study(self) -> Study:
        """Writes the results. If an arm turned to other final runs meanwhile, they are read again."""
        while True:
            before = [arm.read_final() for arm in self._run.arms().values()]
            study = study_of([(self._run, write_results(self._run))])
            if before == [arm.read_final() for arm in self._run.arms().values()]:
                return study

    def _has_completed_trial(self) -> bool:
        return any(arm.read_search().best_config is not None for arm in self._sweep.arms.values())

    def _record_time(self, stage: str) -> None:
        """A stage's time adds up over the commands that worked on it."""
        state, timings = self._monitor.stages[stage], self._record.timings
        if state.worked:
            earlier = 0.0 if stage == "report" or stage in self._sweep.redo else timings[stage]
            timings[stage] = round(earlier + state.seconds, 2)

    def _record_data_card(self, plan: ArmPlan) -> None:
        arm = self._admission.entries[plan.arm.name]
        arm.card = card = data_card(plan)
        notes = [*(flaw.text for flaw in card.flaws), *card.skipped]
        arm.notes, arm.data_notes = [*notes, *caveats(plan)], [*notes, *map(_from_one, plan.data.notes())]

    def _record_object_notes(self, plan: ArmPlan) -> None:
        entry = self._admission.entries[plan.arm.name]
        for note in object_notes(plan):
            entry.notes.append(note)
            if note not in self._said:
                self._said.add(note)
                self._monitor.say(f"{note} `orchestrator objects` shows what was found.")


def _joined(failures: Mapping[str, Exception], ending: str) -> Exception:
    """One error for them all, with the methods' own tracebacks first."""
    raised = [each for each in failures.values() if isinstance(each, MethodError)]
    gists = (each.gist if isinstance(each, MethodError) else str(each) for each in failures.values())
    message = "\n".join(filter(None, [*dict.fromkeys(gists), ending]))
    error = MethodError("".join(each.traceback for each in raised), message) if raised else UserError(message)
    error.__cause__ = raised[0].__cause__ if raised else None  # In this process, a debugger can reach that.
    return error


def _from_one(note: str) -> str:
    """A stored note names a task by its id in KANDY's folder format, which starts at 0."""
    return re.sub(r"(?<=^Task )[0-9]+", lambda number: str(int(number[0]) + 1), note)
