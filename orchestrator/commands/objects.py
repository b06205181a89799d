"""`orchestrator objects`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import run_verb


def objects(
    images: Annotated[Path, Argument(help="A folder of images, at any depth; or one image.")],
    out: Annotated[Path, Option(metavar="FILE", help="The picture to write.")] = Path("objects.png"),
    finder: Annotated[str | None, Option(metavar="NAME", help="`plain`, `detector` or your own.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Another key of `objects`, as for `sweep` (repeatable)."),
    ] = None,
    count: Annotated[int, Option(metavar="N", min=1, max=200, help="How many images to look at.")] = 24,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a .csv file to edit, for `objects.labels`.")
    ] = None,
    tables: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write all the images as tables of symbols, which `--data` takes."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files if they exist.")] = False,
) -> None:
    """Draw the objects of some images, with their concepts, before any training."""
    from orchestrator.commands.objects_review import Files, show_objects

    assignments = [*([f"finder={finder}"] if finder else []), *(settings or [])]
    files = Files(out.expanduser(), table and table.expanduser(), tables and tables.expanduser())
    show_objects(images.expanduser(), assignments, count, files, overwrite)


if __name__ == "__main__":
    run_verb(objects)
