"""`orchestrator status`"""

from typing import Annotated

from typer import Argument

from orchestrator.command import run_verb


def status(run: Annotated[str, Argument(help="A sweep's --out folder, local or s3://.")]) -> None:
    """Show a sweep's stages, best trials, failures and time left. It works while the sweep runs."""
    from datagen.storage.folder import Folder
    from orchestrator.run_folder.layout import RunFolder
    from orchestrator.sweeping.progress import describe_progress

    print("\n".join(describe_progress(RunFolder(Folder(run)))))


if __name__ == "__main__":
    run_verb(status)
