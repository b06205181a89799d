"""`orchestrator generate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.command import run_verb


def generate(
    curriculum: Annotated[str, Argument(help="kandy1, kandy2 or a curriculum file.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same bytes.")] = 0,
    config: Annotated[str | None, Option(metavar="FILE", help="A KANDY config file.")] = None,
    cache: Annotated[str | None, Option(metavar="DIR", help="As for `sweep`.")] = None,
    address: Annotated[str | None, Option(metavar="ADDR", help="As for `sweep`.")] = None,
) -> None:
    """Draw a curriculum's scenes into KANDY's public folder format."""
    from datagen.kandy.source import KandySource
    from orchestrator.kandy_export import export_folder

    images = export_folder(KandySource(curriculum, seed=seed, config=config), out, cache, address)
    print(f"{images:,} images are in {out}; stats.txt describes them.")


if __name__ == "__main__":
    run_verb(generate)
