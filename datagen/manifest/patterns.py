"""`data.layout`: patterns such as `{split}/images/{domain}/{label}/*`, which say what each level of folders is."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from datagen.common.errors import UserError, suggest
from datagen.manifest.columns import ImageColumn

FIELDS = ("split", "label", "domain", "group", "experience")


@dataclass(frozen=True)
class _Pattern:
    expression: re.Pattern[str]
    fields: list[str]
    """That of each group of the expression."""


@dataclass(frozen=True)
class Matched:
    images: list[str]
    others: list[str]
    """The images that fit no pattern."""
    columns: dict[str, ImageColumn]
    """By field."""
    positions: dict[str, set[int]]
    """By image, the levels that hold a field."""


def matched(patterns: Sequence[str], images: Sequence[str]) -> Matched:
    """Each image follows the first pattern that fits it."""
    compiled = list(map(_compiled, patterns))
    cells: dict[str, dict[str, str]] = {field: {} for pattern in compiled for field in pattern.fields}
    positions: dict[str, set[int]] = {}
    for image in images:
        path = unicodedata.normalize("NFC", image)
        for pattern in compiled:
            if found := pattern.expression.fullmatch(path):
                for field, value in zip(pattern.fields, found.groups(), strict=True):
                    parts = cells[field]
                    parts[image] = f"{parts[image]} {value}" if image in parts else value
                positions[image] = {
                    path.count("/", 0, found.start(at + 1)) for at in range(len(pattern.fields))
                }
                break
    columns = {field: ImageColumn("level", (), joined) for field, joined in cells.items()}
    return Matched(list(positions), [image for image in images if image not in positions], columns, positions)


def _compiled(pattern: str) -> _Pattern:
    """A last `*` stands for all that lies further down, and may be left out."""
    levels = unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./").strip("/").split("/")
    if not re.search(r"[*.]", levels[-1]):
        levels.append("*")
    fields, expression = [], ""
    for piece in re.split(r"(\{[^{}/]*\}|\*+)", "/".join(levels)):
        if piece.startswith("{") and piece.endswith("}"):
            fields.append(_field(piece[1:-1].strip(), pattern))
            expression += "([^/]+?)"
        elif "{" in piece or "}" in piece:
            raise UserError(
                f"`data.layout`: {pattern} has a brace without its partner. Write a field as {{label}}."
            )
        else:
            expression += "[^/]*" if piece.startswith("*") else re.escape(piece)
    return _Pattern(re.compile(expression + ("(?:/.*)?" if levels[-1] == "*" else ""), re.DOTALL), fields)


def _field(name: str, pattern: str) -> str:
    if name not in FIELDS:
        hint = "Write {label} for the class." if name == "class" else suggest(name, FIELDS)
        raise UserError(f"`data.layout`: {pattern} has no such field as {{{name}}}. {hint}")
    return name
