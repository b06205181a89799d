"""`orchestrator train`"""

from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import run_verb

_AS_SWEEP = "As for `sweep`."


def train(
    experiment: Annotated[str, Argument(help="A built-in name, or a YAML file.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="Needed when there are several.")] = None,
    overrides: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=_AS_SWEEP)] = None,
    data: Annotated[str | None, Option(metavar="PATH", help=_AS_SWEEP)] = None,
    concepts: Annotated[list[str] | None, Option(metavar="FILE", help=_AS_SWEEP)] = None,
    cache: Annotated[str | None, Option(metavar="DIR", help=_AS_SWEEP)] = None,
    smoke: Annotated[bool, Option("--smoke", help=_AS_SWEEP)] = False,
    debug: Annotated[bool, Option("--debug", help="Check each step, and stop in pdb at a fault.")] = False,
) -> None:
    """Train an arm's fixed values once, in this process and on validation data, so that a debugger works."""
    from orchestrator.experiment.files import flag_settings, read_overrides
    from orchestrator.pipeline.train_once import train_once

    settings = flag_settings(data=data, concepts=concepts) + read_overrides(overrides or ())
    train_once(experiment, arm, settings, cache, smoke, debug)


if __name__ == "__main__":
    run_verb(train)
