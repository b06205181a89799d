"""`orchestrator init`"""

from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import run_verb


def init(
    name: Annotated[str, Argument(help="The new experiment, written as NAME.yaml.")],
    parent: Annotated[
        str, Option("--from", metavar="EXPERIMENT", help="A built-in name, or a YAML file.")
    ] = "kandy2",
) -> None:
    """Write a commented experiment file to edit."""
    from orchestrator.experiment.template import write_template

    path = write_template(name, parent)
    print(f"Edit {path}, and then run: orchestrator sweep {path}")


if __name__ == "__main__":
    run_verb(init)
