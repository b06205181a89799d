"""Expands a template into a scene: the "before" operators, then open values, then the "after" operators."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any, TypeVar

from datagen.common.errors import UserError
from datagen.kandy.config import Config
from datagen.kandy.scene import Leaf, Node, Scene
from datagen.kandy.template import (
    GROUNDINGS,
    MAX_LIST,
    SET_OPERATORS,
    ListOperation,
    OpenLeaf,
    OpenNode,
    Template,
)

MAX_PARTS = 1000
"""Objects and nodes in one scene."""
MAX_DEPTH = 50
"""Levels of operators, with recalled lists inserted."""
MAX_STEPS = 100_000
"""Entries that are visited to expand one template."""

_Item = TypeVar("_Item")


class Expander:
    """Draws scenes from one random stream."""

    def __init__(self, config: Config, rng: Random) -> None:
        self.attributes = config.attributes
        self.rng = rng
        self.steps = 0
        """The work that the last scene took: a measure of time that is the same on every machine."""
        self._templates: dict[str, list[Template]] = {}
        self._scenes: dict[str, list[Scene]] = {}

    def expand(self, template: Template) -> Scene:
        """One scene. Raises `UserError` past a limit, or where an operator cannot apply to its list."""
        self.steps, self._templates, self._scenes = 0, {}, {}
        scenes = self._after(self._before([template]), 0, {})
        if len(scenes) != 1:
            raise UserError(f"a template gave {len(scenes)} scenes, not one. Put it under `grid` or `stack`.")
        self.steps += _count_parts(scenes[0], 0)
        return scenes[0]

    def _before(self, templates: Sequence[Template]) -> list[Template]:
        result: list[Template] = []
        for template in templates:
            if isinstance(template, OpenLeaf):
                result.append(template)
                continue
            children = self._before(template.children)
            if isinstance(template, OpenNode):
                result.append(OpenNode(template.operators, tuple(children)))
            elif template.name in SET_OPERATORS:
                result.append(self._fold(template, children))
            elif template.before or template.name == "recall":
                is_pending = template.name == "recall" and template.parameters["alias"] not in self._templates
                result += [template] if is_pending else self._apply(template, children, self._templates)
            else:
                if template.name == "store":
                    self._templates.pop(template.parameters["alias"], None)
                result.append(replace(template, children=tuple(children)))
            _check_length(len(result))
        self._spend(len(result))
        return result

    def _after(self, templates: Sequence[Template], depth: int, shared: dict[str, str]) -> list[Scene]:
        """Draws open values on the way down, but for those `shared`, and applies operators on the way up."""
        _check_depth(depth)
        result: list[Scene] = []
        for template in templates:
            if isinstance(template, OpenLeaf):
                result.append(Leaf(*map(partial(self._value, shared), self.attributes, template.options)))
                continue
            if isinstance(template, ListOperation) and template.name in GROUNDINGS:
                result += self._after(template.children, depth + 1, self._ground(template, shared))
                _check_length(len(result))
                continue
            children = self._after(template.children, depth + 1, shared)
            if isinstance(template, OpenNode):
                result.append(Node(self.rng.choice(template.operators), tuple(children)))
            elif template.name == "sort":
                result += self._sort(children, **template.parameters)
            else:
                result += self._apply(template, children, self._scenes)
            _check_length(len(result))
        self._spend(len(result))
        return result

    def _value(self, shared: dict[str, str], attribute: str, allowed: tuple[str, ...] | None) -> str:
        known = self.attributes[attribute]
        if attribute in shared and allowed in (None, known):
            return shared[attribute]
        return self.rng.choice(allowed or known)

    def _ground(self, operation: ListOperation, shared: dict[str, str]) -> dict[str, str]:
        """The values for the objects below. One that an operator above has drawn stays, where it is allowed."""
        props = list(operation.parameters["props"].items())
        if operation.name.startswith("random_") and self.rng.random() < 0.5:
            return shared
        if "subset" in operation.name:
            chosen = self.rng.randrange(1, 2 ** len(props))
            props = [prop for bit, prop in enumerate(props) if chosen >> bit & 1]
        options = {name: allowed or self.attributes[name] for name, allowed in props}
        return shared | {
            name: self.rng.choice(choices)
            for name, choices in options.items()
            if shared.get(name) not in choices
        }

    def _spend(self, entries: int) -> None:
        self.steps += entries + 1
        if self.steps > MAX_STEPS:
            raise UserError(f"a template takes over {MAX_STEPS:,} steps to expand. Repeat less.")

    def _apply(
        self, operation: ListOperation, items: list[_Item], stored: dict[str, list[_Item]]
    ) -> list[_Item]:
        """The operators that work alike on templates and on scenes."""
        parameters = operation.parameters
        match operation.name:
            case "sample" | "pick" | "random_sample" | "random_pick":
                return self._draw(operation, items)
            case "first":
                return items[: parameters["n"]]
            case "last":
                return items[-parameters["n"] :] if parameters["n"] else []
            case "repeat":
                return items * parameters["n"]
            case "random_repeat":
                return items * self.rng.randint(parameters["min"], parameters["max"])
            case "store":
                stored[parameters["alias"]] = items
                return items
            case "recall":
                return _recalled(operation, stored)
        return self._rearrange(operation, items)

    def _draw(self, operation: ListOperation, items: list[_Item]) -> list[_Item]:
        """`sample` draws with replacement, and `pick` without."""
        parameters, is_pick = operation.parameters, operation.name.endswith("pick")
        if operation.name.startswith("random_"):
            least, most = parameters["min"], parameters["max"]
            n = self.rng.randint(least, max(least, min(most, len(items))) if is_pick else most)
        else:
            n = parameters["n"]
        if n > len(items) and (is_pick or not items):
            fix = "Lower its n." if "n" in parameters else "Lower its min."
            raise UserError(
                f"`{operation.name}` ({operation.where}) needs {n} of {len(items)} entries. {fix}"
            )
        return self.rng.sample(items, n) if is_pick else [self.rng.choice(items) for _ in range(n)]

    def _rearrange(self, operation: ListOperation, items: list[_Item]) -> list[_Item]:
        match operation.name:
            case "permute":
                return self.rng.sample(items, len(items))
            case "shift" | "random_shift" as name:
                length = max(len(items), 1)
                start = operation.parameters["n"] % length if name == "shift" else self.rng.randrange(length)
                return items[start:] + items[:start]
            case "mirror":
                return items + items[::-1]
            case "palindrome":
                return items + items[:-1][::-1]
        indices = operation.parameters["idx"]  # Only `argsort` is left.
        if not all(-len(items) <= index < len(items) for index in indices):
            problem = f"has an index outside its {len(items)} entries"
            raise UserError(f"`argsort` ({operation.where}) {problem}. Count from 0.")
        return [items[index] for index in indices]

    def _sort(self, scenes: list[Scene], order: str, keys: tuple[str, ...]) -> list[Scene]:
        """A stable sort. An object has no children; a node's attributes come before any object's."""

        def rank(scene: Scene, key: str) -> int:
            if isinstance(scene, Node):
                return len(scene.children) if key == "n" else -1
            return 0 if key == "n" else self.attributes[key].index(getattr(scene, key))

        return sorted(scenes, key=lambda scene: [rank(scene, key) for key in keys], reverse=order == "desc")

    def _fold(self, operation: ListOperation, operands: list[Template]) -> OpenLeaf:
        """Combines objects, attribute by attribute, into one."""
        name = operation.name
        objects = [operand for operand in operands if isinstance(operand, OpenLeaf)]
        if not objects or len(objects) < len(operands):
            raise UserError(
                f"`{name}` ({operation.where}) combines objects only. List {{shape, color, size}}."
            )
        options: list[Any] = []
        for position, (attribute, known) in enumerate(self.attributes.items()):
            allowed = set(objects[0].options[position] or known)
            for other in objects[1:]:
                values = other.options[position] or (known if name == "intersection" else ())
                allowed = getattr(allowed, name)(values)
            if not allowed:
                raise UserError(f"`{name}` ({operation.where}) leaves no {attribute}. Allow at least one.")
            options.append(tuple(value for value in known if value in allowed))
        return OpenLeaf(tuple(options))


def _recalled(operation: ListOperation, stored: dict[str, list[_Item]]) -> list[_Item]:
    if operation.parameters["alias"] not in stored:
        problem = "lost its `store` to a `_before` operator that moved or dropped it"
        raise UserError(f"`recall` ({operation.where}) {problem}. Use that operator without `_before`.")
    return stored[operation.parameters["alias"]]


def _check_length(length: int) -> None:
    if length > MAX_LIST:
        raise UserError(f"a template gives a list of over {MAX_LIST:,} entries. Repeat less.")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UserError(f"a template nests over {MAX_DEPTH} operators. Flatten it.")


def _count_parts(scene: Scene, depth: int) -> int:
    """Stops at the limit, since a few nested `repeat`s can stand for billions of objects."""
    _check_depth(depth)
    if not isinstance(scene, Node):
        return 1
    count = 1
    for child in scene.children:
        count += _count_parts(child, depth + 1)
        if count > MAX_PARTS:
            raise UserError(f"a scene has over {MAX_PARTS:,} objects and nodes. Repeat less.")
    return count
