"""Parses the templates of a curriculum, so that mistakes show before anything is drawn."""

from dataclasses import dataclass, field
from typing import Any

from datagen.errors import suggest
from datagen.kandy.config import Config
from datagen.kandy.fields import Field
from datagen.kandy.scene import DIAGONALS, LINES, OPERATORS, QUADRANTS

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
_EITHER_STEP: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("sample", "pick", "first", "last", "repeat", "shift"), ("n",)),
    **dict.fromkeys(("permute", "random_shift", "mirror", "palindrome"), ()),
    "random_repeat": ("min", "max"),
    "store": ("alias",),
}
_PARAMETERS: dict[str, tuple[str, ...]] = {
    **_EITHER_STEP,
    **{f"{name}_before": parameters for name, parameters in _EITHER_STEP.items()},
    **dict.fromkeys(SET_OPERATORS, ()),
    "sort": ("order", "keys"),
    "argsort": ("idx",),
    "recall": ("alias",),
}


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
    where: str = field(repr=False)
    """Left out of `repr`, which goes into the fingerprint."""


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
            entry.check_keys((), self.attributes)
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
        for word in (part.strip() for part in attribute.text().lower().split("|")):
            value = word if word in known else word.removeprefix("not_")
            if value not in known:
                raise attribute.error(f"unknown {key} {value!r}. {suggest(value, known)}")
            allowed |= {value} if value == word else set(known) - {value}
        if not allowed:
            raise attribute.error(f"{attribute.value!r} leaves no {key}. Allow at least one.")
        return tuple(value for value in known if value in allowed)

    def operation(self, written: str, body: Field) -> ListOperation:
        name, keys = written.removesuffix("_before"), _PARAMETERS[written]
        if name == "recall":
            body.check_keys(keys)
            children: tuple[Template, ...] = ()
        elif keys or (isinstance(body.value, dict) and "list" in body.value):
            body.check_keys((*keys, "list"))
            children = self.children(body.get("list"))
        else:
            children = self.children(body)
        parameters = {key: self.parameter(name, key, body.get(key)) for key in keys}
        if name == "random_repeat" and parameters["min"] > parameters["max"]:
            raise body.error("'min' is above 'max'. Swap them.")
        if name == "store":
            self.aliases.append(parameters["alias"])
        if name == "recall" and (alias := parameters["alias"]) not in self.aliases:
            hint = suggest(alias, self.aliases) if self.aliases else "Add a `store` or `store_before`."
            raise body.error(f"{alias!r} is recalled before this template stores it. {hint}")
        return ListOperation(name, name != written or name in SET_OPERATORS, parameters, children, body.where)

    def parameter(self, name: str, key: str, value: Field) -> Any:
        match key:
            case "alias":
                return value.text()
            case "order":
                return value.choice(("asc", "desc"))
            case "keys":
                entries = [value] if isinstance(value.value, str) else value.entries()
                return tuple(entry.choice(("n", *self.attributes)) for entry in entries)
            case "idx":
                return tuple(entry.integer(-MAX_LIST, MAX_LIST) for entry in value.entries())
        return value.integer(-MAX_LIST if name == "shift" else 0, MAX_LIST)
