"""`orchestrator data`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orchestrator.commands.common import run_verb


def data(
    path: Annotated[
        str, Argument(metavar="DATA", help="A folder, a table or a file of arrays, as for `sweep --data`.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the manifest, as this .csv file.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Set a key of `data` that says how to read it. Repeatable."
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    cache: Annotated[str | None, Option(metavar="DIR", help="As for `sweep`.")] = None,
) -> None:
    """Show how a data set is read, and write it as one table, which you can edit and give as --data."""
    from orchestrator.commands.data_card import show_data

    show_data(path, overrides or [], out and out.expanduser(), overwrite, cache)


if __name__ == "__main__":
    run_verb(data)
