"""`orchestrator sweep`"""

from typing import Annotated

from typer import Argument, Context, Option

from datagen.common.errors import UserError
from orchestrator.commands.common import TrustCode

_STAGES = "data, features, search, final or report"


def sweep(
    context: Context,
    experiment: Annotated[
        str | None, Argument(help="A built-in name, a YAML file, or a run to repeat.")
    ] = None,
    out: Annotated[
        str | None, Option(metavar="DIR", help="The run folder. [default: runs/EXPERIMENT]")
    ] = None,
    cache: Annotated[
        str | None,
        Option(metavar="DIR", help="Data and features, shared between runs. [default: your cache folder]"),
    ] = None,
    data: Annotated[str | None, Option(metavar="PATH", help="The data set on disk, or hf:NAME.")] = None,
    concepts: Annotated[
        list[str] | None, Option(metavar="FILE", help="Each class's concepts: JSON, YAML or CSV. Repeatable.")
    ] = None,
    arms: Annotated[
        list[str] | None, Option("--arm", metavar="NAME", help="Only this arm. Repeatable.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="Set a dotted key, and end any search over it. arms.NAME.KEY is for one arm. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Final runs for each arm.")] = None,
    first_seed: Annotated[
        int | None, Option(metavar="N", help="The number of the first, where several sweeps share the seeds.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Trials for each arm. A grid takes its first N points.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Data-parallel workers for each run.")] = None,
    address: Annotated[
        str | None,
        Option(
            metavar="ADDR", help="A Ray cluster. [default: RAY_ADDRESS, this node's cluster, else embedded]"
        ),
    ] = None,
    smoke: Annotated[bool, Option("--smoke", help="Every stage at toy size.")] = False,
    until: Annotated[str, Option(metavar="STAGE", help=f"Stop after {_STAGES}.")] = "report",
    redo: Annotated[
        str | None, Option(metavar="STAGE", help="Run this stage and the later ones again.")
    ] = None,
    evaluate_on: Annotated[
        str | None,
        Option(metavar="SPLIT", help="val scores validation data in place of test, for developing a method."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the plan, the downloads and the disk needed.")
    ] = False,
    in_process: Annotated[
        bool, Option("--in-process", help="Run it all in this process, without Ray, on one worker.")
    ] = False,
    trust_code: TrustCode = False,
    list_experiments: Annotated[bool, Option("--list", help="Show the built-in experiments.")] = False,
) -> None:
    """Go from nothing to a tested results table. The same command again resumes."""
    if list_experiments:
        from orchestrator.experiment.files import built_in_experiments, read_experiment

        for name, path in built_in_experiments().items():
            print(f"{name:<24}{read_experiment(path).description}")
        return
    if experiment is None:
        raise UserError(
            "Name an experiment, such as kandy2, or a YAML file. `--list` shows the built-in ones."
        )
    from orchestrator.pipeline.run_sweep import run_sweep
    from orchestrator.report.tables.summary import results_table
    from orchestrator.report.tables.terminal import print_table
    from orchestrator.run_folder.results_json import Results

    # The flags have the names of `run_sweep`'s arguments.
    run = run_sweep(**{name: value for name, value in context.params.items() if name != "list_experiments"})
    if run and until in ("final", "report"):
        print_table(results_table(Results.model_validate(run.results)))
        hint = ": open report.html" if until == "report" else ""
        print(f"\nThe results are in {run.path}{hint}")
