"""Pieces of Markdown."""

import html
import inspect
import re
from collections.abc import Iterable, Sequence


def prose(text: str) -> str:
    """A docstring or help text, in which `<` and `[a][b]` outside code stay as they are."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [html.escape(part, quote=False).replace("][", r"]\[") for part in parts[::2]]
    return "".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(_cell, cells)) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def _cell(text: str) -> str:
    parts = re.split(r"(`[^`]*`)", " ".join(prose(text).split()))
    parts[::2] = [part.replace("|", r"\|") for part in parts[::2]]
    return "".join(parts)


def type_name(annotation: object) -> str:
    """Without modules, and without `|`, which would end a table's cell on GitHub."""
    name = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(annotation))
    return re.sub(r"^ClassVar\[(.*)\]$", r"\1", name).replace(" | ", " or ")
