"""`orchestrator predict`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.command import run_verb


def predict(
    model: Annotated[str, Argument(help="A model folder, or a run folder.")],
    images: Annotated[Path, Argument(help="A folder of images, at any depth; or one image.")],
    out: Annotated[Path, Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
) -> None:
    """Write a row for each image: its prediction, and the probability of each output and each concept."""
    from orchestrator.explaining.loading import load_model
    from orchestrator.explaining.predictions import write_predictions

    print(f"{write_predictions(load_model(model, arm, seed), images.expanduser(), out):,} rows are in {out}.")


if __name__ == "__main__":
    run_verb(predict)
