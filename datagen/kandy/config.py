"""The canvas, palette, noise and background knowledge, as a config file sets them."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from PIL import ImageColor
from pydantic import GetPydanticSchema, SkipValidation
from pydantic_core import core_schema as core

from datagen.common.errors import UserError
from datagen.files.text import read_text, read_yaml
from datagen.kandy.fields import Degrees, Field, Keys, Share, Text, must_be, one_of, whole
from datagen.kandy.scene import SHAPES, Attributes

MAX_CANVAS = 4096
MAX_NAMES = 64
"""Shapes, colours or sizes in one config."""
MAX_KINDS = 16_384
"""Shapes times colours times sizes."""

_PUBLIC_VOCABULARY = "bg.pl"
"""What the public generator's configs call the vocabulary that ours implements."""

RGB = tuple[int, int, int]

_COLORS = {
    "red": (255, 0, 0),
    "yellow": (255, 255, 0),
    "green": (0, 255, 0),
    "cyan": (0, 255, 255),
    "blue": (0, 0, 255),
    "magenta": (255, 0, 255),
}


def _rgb(color: object) -> tuple[int, ...]:
    return tuple(min(part, 255) for part in ImageColor.getrgb(str(color))[:3])


_Color = Annotated[RGB, must_be('a colour in quotes, such as "#ff0000"', _rgb)]
_Size = Annotated[int, whole(1, MAX_CANVAS)]
_SIDES = core.tuple_schema([core.int_schema(ge=8, le=MAX_CANVAS)] * 2)
_Canvas = Annotated[tuple[int, int], must_be(f"[width, height], each from 8 to {MAX_CANVAS:,}", _SIDES)]


def _number(low: float, high: float) -> GetPydanticSchema:
    return must_be(f"a number from {low:g} to {high:g}", core.float_schema(strict=True, ge=low, le=high))


@dataclass(frozen=True)
class Shape(Keys):
    """It fills the circle whose diameter is the object's size."""

    type: Annotated[str, one_of("polygon", "star", "ellipse")]
    n: Annotated[float, _number(0.01, 100)] = 1.0
    """Sides, points, or the ratio of the axes."""
    rot: Degrees = 0.0


@dataclass(frozen=True)
class Config(Keys):
    """Fields carry the names of the file's keys. Lengths are in pixels."""

    seed: Annotated[int, whole(0, 2**63)] = 0
    """Added to the data set's seed."""
    canvas_size: _Canvas = (224, 224)
    padding: Annotated[int, whole(0, MAX_CANVAS)] = 3
    bg_color: _Color = (127, 127, 127)
    colors: SkipValidation[dict[str, RGB]] = field(default_factory=_COLORS.copy)
    sizes: SkipValidation[dict[str, int]] = field(default_factory=lambda: {"small": 10, "large": 25})
    size_noise: Annotated[int, whole(0, MAX_CANVAS)] = 2
    h_sigma: Share = 0.01
    s_sigma: Share = 0.2
    v_sigma: Share = 0.2
    background_knowledge: Text | None = None
    """Prolog text that replaces the built-in vocabulary."""
    shapes: SkipValidation[dict[str, Shape] | None] = None
    """None for the circle, the triangle and the square."""
    concept_predicates: Text | None = None
    """Prolog text whose predicates of one argument are the true concepts."""

    @property
    def attributes(self) -> Attributes:
        """The values of each attribute of an object, in sorting order."""
        return {"shape": tuple(self.shapes or SHAPES), "color": tuple(self.colors), "size": tuple(self.sizes)}


def read_config(path: str | Path) -> tuple[Config, list[str]]:
    """The config in a file, and warnings about it."""
    document = read_yaml(path)
    root = Field(document, {} if document.data is None else document.data)
    config = root.read(Config)
    background, warnings = _background(document.path.parent, config.background_knowledge)
    config = replace(
        config,
        colors=_named(root.get("colors"), _Color) if "colors" in root.value else config.colors,
        sizes=_named(root.get("sizes"), _Size) if "sizes" in root.value else config.sizes,
        background_knowledge=background,
        shapes=_named(root.get("shapes"), Shape) if "shapes" in root.value else None,
        concept_predicates=config.concept_predicates
        and read_text(document.path.parent / config.concept_predicates),
    )
    for name, shape in (config.shapes or {}).items():
        if shape.type != "ellipse" and (shape.n < 3 or shape.n % 1):
            raise root.get("shapes").error(f"the {shape.type} {name!r} needs a whole `n` of 3 or more.")
    if math.prod(map(len, config.attributes.values())) > MAX_KINDS:
        raise root.get("shapes").error(
            f"shapes, colors and sizes make over {MAX_KINDS:,} objects. Use fewer."
        )
    if max(config.sizes.values()) + 2 * config.padding > min(config.canvas_size):
        raise root.get("canvas_size").error(
            "the largest object and its padding do not fit. Raise canvas_size, or lower sizes or padding."
        )
    return config, warnings


def _named(table: Field, kind: Any) -> dict[str, Any]:
    """Names with values, from a map or from a list of maps."""
    named: dict[str, Any] = {}
    for entry in [table] if isinstance(table.value, dict) else table.entries():
        if not isinstance(entry.value, dict):
            raise entry.expected("`name: value`")
        for key in entry.value:
            name = key.lower()
            if not re.fullmatch(r"\w[\w-]*", name):
                raise entry.get(key).error(f"{key!r} is not a name. Use letters, digits, - and _.")
            if name in named:
                raise entry.get(key).error(f"duplicate name {key!r}. Remove one.")
            named[name] = entry.get(key).read(kind)
    if not 1 <= len(named) <= MAX_NAMES:
        raise table.expected(f"a list of 1 to {MAX_NAMES} names with values")
    return named


def portable_config(path: Path) -> dict[str, bytes]:
    """By name, a config and the Prolog files that it names, as they can lie in one folder."""
    content, files = read_yaml(path).data, {path.name: path.read_bytes()}
    for key in ("background_knowledge", "concept_predicates") if isinstance(content, dict) else ():
        if isinstance(name := content.get(key), str) and (path.parent / name).is_file():
            content[key], files[f"{key}.pl"] = f"{key}.pl", (path.parent / name).read_bytes()
            files[path.name] = json.dumps(content, indent=1, ensure_ascii=False).encode()
    return files


def _background(folder: Path, name: str | None) -> tuple[str | None, list[str]]:
    if name is None:
        return None, []
    path = folder / name
    with suppress(OSError):
        if path.is_file():
            return read_text(path), []
    if name != _PUBLIC_VOCABULARY:
        raise UserError(
            f"The background knowledge {path} is no file. Correct `background_knowledge`, which is relative to "
            "the config, or remove it to use the built-in vocabulary."
        )
    return None, [f"The background knowledge {path} is absent, so the built-in vocabulary is used."]
