"""The canvas, palette, noise and background knowledge, as a config file sets them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeVar

from PIL import ImageColor

from datagen.kandy.fields import Field
from datagen.kandy.scene import SHAPES
from datagen.textfiles import read_text, read_yaml

MAX_CANVAS = 4096
MAX_NAMES = 64
"""Colours, and sizes, in one config."""

RGB = tuple[int, int, int]
_Value = TypeVar("_Value")

_COLORS = {
    "red": (255, 0, 0),
    "yellow": (255, 255, 0),
    "green": (0, 255, 0),
    "cyan": (0, 255, 255),
    "blue": (0, 0, 255),
    "magenta": (255, 0, 255),
}


@dataclass(frozen=True)
class Config:
    """Fields carry the names of the file's keys. Lengths are in pixels."""

    seed: int = 0
    """Added to the data set's seed."""
    canvas_size: tuple[int, int] = (224, 224)
    padding: int = 3
    bg_color: RGB = (127, 127, 127)
    colors: dict[str, RGB] = field(default_factory=_COLORS.copy)
    sizes: dict[str, int] = field(default_factory=lambda: {"small": 10, "large": 25})
    size_noise: int = 2
    h_sigma: float = 0.01
    s_sigma: float = 0.2
    v_sigma: float = 0.2
    background_knowledge: str | None = None
    """Prolog text that replaces the built-in vocabulary."""

    @property
    def attributes(self) -> dict[str, tuple[str, ...]]:
        """The values of each attribute of an object, in sorting order."""
        return {"shape": SHAPES, "color": tuple(self.colors), "size": tuple(self.sizes)}


def read_config(path: str | Path) -> tuple[Config, list[str]]:
    """The config in a file, and warnings about it."""
    document = read_yaml(path)
    root = Field(document, {} if document.data is None else document.data)
    root.check_keys((), [option.name for option in fields(Config)])
    base = Config()
    background, warnings = _background(root.get("background_knowledge"))
    config = Config(
        seed=root.get("seed", base.seed).integer(0, 2**63),
        canvas_size=_canvas(root.get("canvas_size", list(base.canvas_size))),
        padding=root.get("padding", base.padding).integer(0, MAX_CANVAS),
        bg_color=_color(root.get("bg_color")) if "bg_color" in root.value else base.bg_color,
        colors=_named(root.get("colors"), _color) if "colors" in root.value else base.colors,
        sizes=_named(root.get("sizes", base.sizes), lambda size: size.integer(1, MAX_CANVAS)),
        size_noise=root.get("size_noise", base.size_noise).integer(0, MAX_CANVAS),
        h_sigma=root.get("h_sigma", base.h_sigma).number(0, 1),
        s_sigma=root.get("s_sigma", base.s_sigma).number(0, 1),
        v_sigma=root.get("v_sigma", base.v_sigma).number(0, 1),
        background_knowledge=background,
    )
    if max(config.sizes.values()) + 2 * config.padding > min(config.canvas_size):
        raise root.get("canvas_size").error(
            "the largest object and its padding do not fit. Raise canvas_size, or lower sizes or padding."
        )
    return config, warnings


def _canvas(size: Field) -> tuple[int, int]:
    if not isinstance(size.value, list) or len(size.value) != 2:
        raise size.expected("[width, height]")
    width, height = (side.integer(8, MAX_CANVAS) for side in size.entries())
    return width, height


def _color(color: Field) -> RGB:
    try:
        red, green, blue, *_ = (min(part, 255) for part in ImageColor.getrgb(str(color.value)))
    except ValueError:
        raise color.expected('a colour in quotes, such as "#ff0000"') from None
    return red, green, blue


def _named(table: Field, read: Callable[[Field], _Value]) -> dict[str, _Value]:
    """Names with values, from a map or from a list of maps."""
    named: dict[str, _Value] = {}
    for entry in [table] if isinstance(table.value, dict) else table.entries():
        if not isinstance(entry.value, dict):
            raise entry.expected("`name: value`")
        for key in entry.value:
            name = key.lower()
            if not re.fullmatch(r"\w[\w-]*", name):
                raise entry.get(key).error(f"{key!r} is not a name. Use letters, digits, - and _.")
            if name in named:
                raise entry.get(key).error(f"duplicate name {key!r}. Remove one.")
            named[name] = read(entry.get(key))
    if not 1 <= len(named) <= MAX_NAMES:
        raise table.expected(f"a list of 1 to {MAX_NAMES} names with values")
    return named


def _background(name: Field) -> tuple[str | None, list[str]]:
    if name.value is None:
        return None, []
    path = name.document.path.parent / name.text()
    try:
        exists = path.is_file()
    except OSError:
        exists = False
    if not exists:
        return None, [f"The background knowledge {path} is absent, so the built-in vocabulary is used."]
    return read_text(path), []
