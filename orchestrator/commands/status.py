"""`orchestrator status`"""

from typing import Annotated

from typer import Argument

from orchestrator.commands.common import run_verb


def status(run: Annotated[str, Argument(help="A sweep's --out folder, local or s3://.")]) -> None:
    """Show a sweep's stages, best trials, failures and time left. It works while the sweep runs."""
    from orchestrator.commands.status_lines import describe_progress
    from orchestrator.upgrade.run_folders import open_run

    print("\n".join(describe_progress(open_run(run))))


if __name__ == "__main__":
    run_verb(status)
