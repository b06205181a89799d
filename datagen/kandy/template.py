"""Parses the templates of a curriculum, so that mistakes show before anything is drawn."""

from dataclasses import dataclass, field, make_dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator

from datagen.common.errors import suggest
from datagen.kandy.config import Config
from datagen.kandy.fields import Field, Keys, Text, one_of, whole
from datagen.kandy.scene import DIAGONALS, LINES, OPERATORS, QUADRANTS, Leaf

MAX_LIST = 1000
"""Entries in any list while a template expands."""

LAYOUTS: dict[str, tuple[str, ...]] = {
    **{operator: (operator,) for operator in OPERATORS},
    "any_composition": OPERATORS,
    "any_displacement": (*LINES, "grid"),
    "any_line": LINES,
    "any_diag": DIAGONALS,
    "any_non_diag": ("stack", "side_by_side"),
    "any_quadrant": QUADRANTS,
    "quadrant_or_center": (*QUADRANTS, "in"),
}
SET_OPERATORS = ("union", "intersection", "difference", "symmetric_difference")

GROUNDINGS = tuple(f"{a}{b}ground_together" for a in ("", "random_") for b in ("", "subset_"))

_Count = Annotated[int, whole(0, MAX_LIST)]
_Offset = Annotated[int, whole(-MAX_LIST, MAX_LIST)]
_Key = Annotated[str, one_of("n", *Leaf._fields)]
_Keys = Annotated[tuple[_Key, ...], BeforeValidator(lambda keys: [keys] if isinstance(keys, str) else keys)]
_EITHER_STEP: dict[str, dict[str, Any]] = {
    **{name: {"n": _Count} for name in ("sample", "pick", "first", "last", "repeat")},
    **{name: {} for name in ("permute", "random_shift", "mirror", "palindrome")},
    "shift": {"n": _Offset},
    **{f"random_{name}": {"min": _Count, "max": _Count} for name in ("repeat", "sample", "pick")},
    "store": {"alias": Text},
}
_PARAMETERS: dict[str, dict[str, Any]] = {
    **_EITHER_STEP,
    **{f"{name}_before": parameters for name, parameters in _EITHER_STEP.items()},
    **{name: {} for name in SET_OPERATORS},
    "sort": {"order": Annotated[str, one_of("asc", "desc")], "keys": _Keys},
    "argsort": {"idx": tuple[_Offset, ...]},
    "recall": {"alias": Text},
    **{name: {"props": Any} for name in GROUNDINGS},
}
_WrittenLeaf = make_dataclass("Leaf", [(name, Text | None, None) for name in Leaf._fields], bases=(Keys,))


@cache
def _body(operator: str) -> type:
    """The map that an operator takes."""
    keys = _PARAMETERS[operator] | ({} if operator == "recall" else {"list": Any})
    return make_dataclass(operator, keys.items(), bases=(Keys,))


@dataclass(frozen=True)
class OpenLeaf:
    """An object whose attributes are still to be drawn."""

    options: tuple[tuple[str, ...] | None, ...]
    """The allowed shapes, colours and sizes. `None` stands for `~`."""


@dataclass(frozen=True)
class OpenNode:
    """A node whose operator is still to be drawn."""

    operators: tuple[str, ...]
    children: tuple["Template", ...]


@dataclass(frozen=True)
class ListOperation:
    """An operator whose result is spliced into its parent's list."""

    name: str
    """Without the suffix `_before`."""
    before: bool
    parameters: dict[str, Any]
    children: tuple["Template", ...]
    where: str = field(compare=False)


Template = OpenLeaf | OpenNode | ListOperation


def parse_template(entry: Field, config: Config) -> Template:
    """One entry of `positive_set` or `negative_set`."""
    return _Parser(config).template(entry)


class _Parser:
    def __init__(self, config: Config) -> None:
        self.attributes = config.attributes
        self.aliases: list[str] = []

    def template(self, entry: Field) -> Template:
        if isinstance(entry.value, dict) and any(key in self.attributes for key in entry.value):
            entry.read(_WrittenLeaf)
            return OpenLeaf(tuple(self.options(entry.get(key), key) for key in self.attributes))
        if not isinstance(entry.value, dict) or len(entry.value) != 1:
            raise entry.expected("{shape, color, size}, or one operator with its list indented below it")
        (name,) = entry.value
        body = entry.get(name)
        if name in LAYOUTS:
            return OpenNode(LAYOUTS[name], self.children(body))
        if name not in _PARAMETERS:
            raise body.error(f"unknown operator {name!r}. {suggest(name, [*LAYOUTS, *_PARAMETERS])}")
        return self.operation(name, body)

    def children(self, body: Field) -> tuple[Template, ...]:
        return tuple(self.template(entry) for entry in body.entries())

    def options(self, attribute: Field, key: str) -> tuple[str, ...] | None:
        """The values that `~`, `X`, `not_X` or `A|B` allows."""
        if attribute.value in (None, "~"):
            return None
        known = self.attributes[key]
        allowed: set[str] = set()
        for word in (part.strip() for part in str(attribute.value).lower().split("|")):
            value = word if word in known else word.removeprefix("not_")
            if value not in known:
                raise attribute.error(f"unknown {key} {value!r}. {suggest(value, known)}")
            allowed |= {value} if value == word else set(known) - {value}
        if not allowed:
            raise attribute.error(f"{attribute.value!r} leaves no {key}. Allow at least one.")
        return tuple(value for value in known if value in allowed)

    def properties(self, props: Field) -> dict[str, tuple[str, ...] | None]:
        """What `ground_together` draws, each with the values that it may take."""
        if not isinstance(props.value, dict) or not props.value:
            raise props.expected("a map such as {color: ~, size: ~}")
        props.read(_WrittenLeaf)
        return {key: self.options(props.get(key), key) for key in self.attributes if key in props.value}

    def operation(self, written: str, body: Field) -> ListOperation:
        name, keys = written.removesuffix("_before"), _PARAMETERS[written]
        is_map = keys or (isinstance(body.value, dict) and "list" in body.value)
        given = body.read(_body(written)) if is_map else None
        parameters = {key: getattr(given, key) for key in keys}
        children = () if name == "recall" else self.children(body.get("list") if is_map else body)
        if name in GROUNDINGS:
            parameters["props"] = self.properties(body.get("props"))
        if "min" in parameters and parameters["min"] > parameters["max"]:
            raise body.error("'min' is above 'max'. Swap them.")
        if name == "store":
            self.aliases.append(parameters["alias"])
        if name == "recall" and (alias := parameters["alias"]) not in self.aliases:
            hint = suggest(alias, self.aliases) if self.aliases else "Add a `store` or `store_before`."
            raise body.error(f"{alias!r} is recalled before this template stores it. {hint}")
        return ListOperation(name, name != written or name in SET_OPERATORS, parameters, children, body.where)
