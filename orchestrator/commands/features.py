"""`orchestrator features`"""

from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import run_verb


def features(
    run: Annotated[str, Argument(help="A run folder.")],
    out: Annotated[str, Option(metavar="FILE", help="A new .npz, .safetensors or .parquet file.")],
    arm: Annotated[str | None, Option(metavar="NAME", help="[default: the run's first arm]")] = None,
    cache: Annotated[str | None, Option(metavar="DIR", help="As for `sweep`.")] = None,
) -> None:
    """Write an arm's features with their labels and splits, in the form that `sweep --data` takes."""
    from orchestrator.pipeline.feature_export import export_features

    rows, width = export_features(run, out, arm=arm, cache=cache)
    print(f"{rows:,} samples with {width:,} features each are in {out}.")


if __name__ == "__main__":
    run_verb(features)
