"""`orchestrator report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_OUT = "Where to write. Default: the run's own folder, or runs/comparison for several runs."


def report(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="A sweep's --out folder, or s3://. Several are compared, or joined."),
    ],
    out: Annotated[str | None, Option(metavar="DIR", help=_OUT)] = None,
    metrics: Annotated[
        list[str] | None,
        Option("--metric", metavar="MODULE:FUNCTION", help="Add a metric of yours. Repeatable."),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a LaTeX table for a paper.")
    ] = None,
    figure: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the accuracy curves of its arms, as one PDF.")
    ] = None,
    grouped: Annotated[
        bool,
        Option("--grouped", help="Methods in rows, and a group of columns for each data set or protocol."),
    ] = False,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Its metrics, each as METRIC[:min|:max][=TITLE].")
    ] = None,
    arms: Annotated[
        list[str] | None, Option("--arm", metavar="NAME", help="Its rows, in order. Repeatable.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="NAME=TEXT", help="What it calls an arm, a group or a column."),
    ] = None,
    latex_labels: Annotated[
        list[str] | None,
        Option("--latex-label", metavar="NAME=LATEX", help="The same, written into it as it is."),
    ] = None,
    std: Annotated[
        bool, Option("--std", help="Give standard deviations, in place of 95% intervals.")
    ] = False,
    percent: Annotated[bool, Option("--percent", help="Give its shares in percent.")] = False,
) -> None:
    """Write report.html, with its tables as CSV and LaTeX and its figures as PDF. It works while the sweep runs."""
    from datagen.storage.folder import write_file
    from orchestrator.report.build import PAGE, curves_figure, report_runs
    from orchestrator.report.tables.paper_table import TableOptions, paper_table
    from orchestrator.report.tables.summary import results_table
    from orchestrator.report.tables.terminal import print_table

    options = TableOptions(
        tuple(columns or ()),
        tuple(arms or ()),
        tuple(labels or ()),
        percent,
        tuple(latex_labels or ()),
        grouped,
        std,
    )
    options.check_serves(table, figure)
    study, folder = report_runs(runs, out, metrics or ())
    if table:
        write_file(table, paper_table(study, options), "--table")
    if figure:
        write_file(figure, curves_figure(study, options), "--figure")
    print_table(results_table(study.results))
    print(f"\nThe {'partial ' if study.unfinished else ''}report is {folder / PAGE}")
    if table:
        print(f"The table is {table}")
    if figure:
        print(f"The figure is {figure}")
