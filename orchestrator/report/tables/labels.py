"""What a paper calls arms, groups and columns: the flags `--label` and `--latex-label`."""

from collections.abc import Collection, Sequence

from datagen.common.errors import UserError, suggest
from orchestrator.report.content.blocks import Latex


def read_labels(plain: Sequence[str], latex: Sequence[str], names: Collection[str]) -> dict[str, str]:
    """From `NAME=TEXT`. A name may itself hold a `=`."""
    labels: dict[str, str] = {}
    for flag, texts, kind in (("--label", plain, str), ("--latex-label", latex, Latex)):
        for text in texts:
            if not (
                name := max((name for name in names if text.startswith(f"{name}=")), key=len, default=None)
            ):
                hint = suggest(text.partition("=")[0], names)
                raise UserError(f"{flag} {text}: write NAME=TEXT, for an arm, a group or a column. {hint}")
            labels[name] = kind(text.removeprefix(f"{name}="))
    return labels
