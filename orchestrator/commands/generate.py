"""`orchestrator generate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from datagen.common.errors import UserError
from orchestrator.commands.common import run_verb


def generate(
    curriculum: Annotated[str, Argument(help="kandy1, kandy2 or a curriculum file.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new or empty folder on a local disk.")] = None,
    preview: Annotated[
        bool,
        Option("--preview", help="Only draw a contact sheet, as CURRICULUM-preview.png here or in --out."),
    ] = False,
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same bytes.")] = 0,
    config: Annotated[str | None, Option(metavar="FILE", help="A KANDY config file.")] = None,
    cache: Annotated[str | None, Option(metavar="DIR", help="As for `sweep`.")] = None,
    address: Annotated[str | None, Option(metavar="ADDR", help="As for `sweep`.")] = None,
    in_process: Annotated[bool, Option("--in-process", help="As for `sweep`.")] = False,
) -> None:
    """Draw a curriculum's scenes into KANDY's public folder format."""
    if preview:
        from datagen.kandy.preview import write_contact_sheet

        sheet = write_contact_sheet(curriculum, out or Path(), seed=seed, config=config)
        print(f"The contact sheet is {sheet}")
        return
    if out is None:
        raise UserError("Give --out a folder for the images, or --preview for a contact sheet.")
    from datagen.kandy.source import KandySource
    from orchestrator.commands.generate_export import export_folder

    images = export_folder(KandySource(curriculum, seed=seed, config=config), out, cache, address, in_process)
    print(f"{images:,} images are in {out}; stats.txt describes them.")


if __name__ == "__main__":
    run_verb(generate)
