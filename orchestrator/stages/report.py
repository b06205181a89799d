"""The report stage: metrics, tables and figures from what the run folder holds."""

from orchestrator.report.build import write_report
from orchestrator.report.results import write_results
from orchestrator.report.study import study_of
from orchestrator.stages.context import Sweep


def run(sweep: Sweep) -> None:
    study = study_of([(sweep.run, write_results(sweep.run))])
    if write_report(study, sweep.run.folder, force="report" in sweep.redo):
        sweep.monitor.worked()
