"""The report stage: results and tables from what the run folder holds."""

from orchestrator.report.results import write_results
from orchestrator.stages.context import Sweep


def run(sweep: Sweep) -> None:
    sweep.monitor.worked()
    write_results(sweep.run)
