"""`orchestrator report`"""

from typing import Annotated

from typer import Argument, Option

_OUT = "Where to write. Default: the run's own folder, or runs/comparison for several runs."


def report(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="A sweep's --out folder, local or s3://. Several are compared."),
    ],
    out: Annotated[str | None, Option(metavar="DIR", help=_OUT)] = None,
) -> None:
    """Write report.html, with its tables as CSV and LaTeX and its figures as PDF. It works while the sweep runs."""
    from orchestrator.report.build import PAGE, report_runs
    from orchestrator.report.summary import print_table, results_table

    study, folder = report_runs(runs, out)
    print_table(results_table(study.results))
    print(f"\nThe {'partial ' if study.unfinished else ''}report is {folder / PAGE}")
