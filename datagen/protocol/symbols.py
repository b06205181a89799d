"""Scenes that are given as symbols, with no image."""

import unicodedata
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

ONE_SORT: dict[str, tuple[str, ...]] = {"sort": ("object",)}
"""The views of tables without a column of words."""


def word_key(word: str) -> str:
    """Equal for `Dark red.` and `dark_red`. A single letter keeps its case, which may be its meaning."""
    plain = unicodedata.normalize("NFKC", word)
    return " ".join(plain.casefold().replace("_", " ").rstrip(".").split()) if len(plain) > 1 else plain


class Symbols(BaseModel):
    """What the tables of a data set say about objects. Each name is fit for Prolog, and stands for a heading."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    views: dict[str, tuple[str, ...]]
    """The columns of words, with those words."""
    measures: tuple[str, ...]
    """The columns of numbers."""
    properties: tuple[str, ...]
    """The columns of yes and no."""
    relations: tuple[str, ...]
    has_boxes: bool
    most: int
    """The objects of the largest scene."""


class SceneFacts(BaseModel):
    """One scene. Its JSON is what `Sample.image` holds."""

    objects: list[dict[str, str]]
    """Each one's cells, by the name of their column."""
    relations: dict[str, list[tuple[int, int]]]
    """By name, the positions of the objects that are so related."""
    boxes: list[tuple[int, int, int, int]] | None
    """Left, top, right and bottom, in thousandths of the scene's longer side."""
    frame: tuple[int, int]
    """Its width and height, in the same thousandths."""


@dataclass(frozen=True)
class SymbolicScene:
    """What a model is given in place of an image."""

    name: str
    facts: SceneFacts

    @classmethod
    def stored(cls, name: str, content: bytes) -> "SymbolicScene":
        return cls(name, SceneFacts.model_validate_json(content))
