"""`orchestrator doctor`"""

from typing import Annotated

from typer import Exit, Option

from orchestrator.commands.common import run_verb


def doctor(
    address: Annotated[
        str | None, Option(metavar="ADDR", help="Check each node of this cluster that is up.")
    ] = None,
    out: Annotated[str | None, Option(metavar="DIR", help="Where runs will go, local or s3://.")] = None,
    cache: Annotated[str | None, Option(metavar="DIR", help="The cache of data and features.")] = None,
    model: Annotated[
        str, Option(metavar="NAME", help="A model that every node must reach.")
    ] = "timm/resnet50.a1_in1k",
) -> None:
    """Check Prolog, storage, versions, model access and every GPU, and say how to fix what fails."""
    from orchestrator.commands.doctor_checks import check_up

    if not check_up(address, out, cache, model):
        raise Exit(1)


if __name__ == "__main__":
    run_verb(doctor)
