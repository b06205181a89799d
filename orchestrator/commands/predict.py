"""`orchestrator predict`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import TrustCode, run_verb


def predict(
    model: Annotated[str, Argument(help="A model folder, or a run folder.")],
    images: Annotated[
        Path, Argument(help="A folder of images, at any depth; one image; or a file of arrays.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the arm's final models.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    trust_code: TrustCode = False,
    refuse: Annotated[
        float | None,
        Option(
            metavar="RATE", help='Answer "none of these" too, wrongly for this share of the known classes.'
        ),
    ] = None,
) -> None:
    """Write a row for each image: its prediction, and the probability of each output and each concept."""
    from orchestrator.commands.predict_table import write_predictions
    from orchestrator.model.load_model import load_model

    loaded = load_model(model, arm, seed, trust_code=trust_code)
    write_predictions(loaded, images.expanduser(), out.expanduser(), overwrite, refuse)


if __name__ == "__main__":
    run_verb(predict)
