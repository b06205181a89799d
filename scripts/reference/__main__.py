"""Write the manual's generated pages and the README's headline. With `--check`, only say whether they are fresh."""

import sys
from pathlib import Path

from scripts.reference import commands, figures, keys, prolog, python, records

_ROOT = Path(__file__).parents[2]
_FOLDER = _ROOT / "docs" / "reference"
_PAGES = {
    "commands.md": commands.page,
    "keys.md": keys.arm_page,
    "methods.md": keys.method_page,
    "experiments.md": keys.experiment_page,
    "python.md": python.page,
    "abilities.md": python.abilities_page,
    "records.md": records.page,
    "prolog.md": prolog.page,
}
_NOTICE = "<!-- `python -m scripts.reference` writes this page from the source. -->"


def main(only_check: bool) -> None:
    texts = {_FOLDER / name: "\n\n".join([_NOTICE, *page()]) + "\n" for name, page in _PAGES.items()}
    texts[_ROOT / "docs/explanation/published.md"] = f"{_NOTICE}\n\n{figures.rendered('published.md')}"
    texts[_ROOT / "README.md"] = figures.with_headline((_ROOT / "README.md").read_text("utf-8"))
    stale = [path for path, text in texts.items() if not path.exists() or path.read_text("utf-8") != text]
    if stale and only_check:
        sys.exit(f"Not fresh: {', '.join(path.name for path in stale)}. Run: python -m scripts.reference")
    for path in stale:
        path.write_text(texts[path], "utf-8")


if __name__ == "__main__":
    main("--check" in sys.argv)
