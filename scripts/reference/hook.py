"""The MkDocs hook that adds the generated pages to the site."""

from typing import Any

from mkdocs.structure.files import File

from scripts.reference import commands, keys, prolog, python

PAGES = {
    "reference/commands.md": commands.page,
    "reference/keys.md": keys.arm_page,
    "reference/methods.md": keys.method_page,
    "reference/experiments.md": keys.experiment_page,
    "reference/python.md": python.page,
    "reference/prolog.md": prolog.page,
}


def on_files(files: Any, config: Any) -> Any:
    for path, page in PAGES.items():
        files.append(File.generated(config, path, content="\n\n".join(page()) + "\n"))
    return files
