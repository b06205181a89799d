"""`orchestrator explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.command import run_verb


def explain(
    run: Annotated[str, Argument(help="A run folder, or a model folder copied out of one.")],
    image: Annotated[Path, Argument(help="An image file.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
    output: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The class or task to explain, by name or number. [default: the best class, or the last task]",
        ),
    ] = None,
    intervene: Annotated[
        list[str] | None, Option(metavar="CONCEPT=0|1", help="Set a concept. Repeatable.")
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many concepts to list.")] = 30,
    heatmaps: Annotated[
        Path | None, Option(metavar="FILE", help="Draw where the first concepts look, as a PNG.")
    ] = None,
) -> None:
    """Show a model's prediction for an image, its concepts, and each one's share of the logit."""
    from orchestrator.explaining.command import explain_image

    explain_image(run, image, arm, seed, output, intervene or (), top, heatmaps)


if __name__ == "__main__":
    run_verb(explain)
