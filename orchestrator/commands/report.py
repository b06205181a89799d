"""`orchestrator report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from datagen.common.errors import UserError

_OUT = "Where to write. Default: the run's own folder, or runs/comparison for several runs."


def report(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="A sweep's --out folder, local or s3://. Several are compared."),
    ],
    out: Annotated[str | None, Option(metavar="DIR", help=_OUT)] = None,
    metrics: Annotated[
        list[str] | None,
        Option("--metric", metavar="MODULE:FUNCTION", help="Add a metric of yours. Repeatable."),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a LaTeX table for a paper.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Its metrics, each as METRIC[:min|:max][=TITLE].")
    ] = None,
    arms: Annotated[
        list[str] | None, Option("--arm", metavar="NAME", help="Its rows, in order. Repeatable.")
    ] = None,
    labels: Annotated[
        list[str] | None, Option("--label", metavar="ARM=TEXT", help="An arm's name in it.")
    ] = None,
    percent: Annotated[bool, Option("--percent", help="Give its shares in percent.")] = False,
) -> None:
    """Write report.html, with its tables as CSV and LaTeX and its figures as PDF. It works while the sweep runs."""
    from datagen.storage.folder import write_file
    from orchestrator.report.build import PAGE, report_runs
    from orchestrator.report.tables.paper_table import TableOptions, paper_table
    from orchestrator.report.tables.summary import results_table
    from orchestrator.report.tables.terminal import print_table

    if table is None and (columns or arms or labels or percent):
        raise UserError("--columns, --arm, --label and --percent shape a table. Name its file with --table.")
    study, folder = report_runs(runs, out, metrics or ())
    if table:
        content = paper_table(study, TableOptions(columns or (), arms or (), labels or (), percent))
        write_file(table, content, "--table")
    print_table(results_table(study.results))
    print(f"\nThe {'partial ' if study.unfinished else ''}report is {folder / PAGE}")
    if table:
        print(f"The table is {table}")
