"""A scene is a tree of objects and the operators that place them. Its true concepts are for evaluation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

SHAPES = ("circle", "triangle", "square")

VERTICALS = ("stack", "stack_reduce_bb")
HORIZONTALS = ("side_by_side", "side_by_side_reduce_bb")
DIAGONALS = ("diag_ul_lr", "diag_ll_ur")
LINES = VERTICALS + HORIZONTALS + DIAGONALS
QUADRANTS = ("quadrant_ul", "quadrant_ur", "quadrant_ll", "quadrant_lr")
OPERATORS = (*LINES, "grid", "in", *QUADRANTS, "random")
LINE_CONCEPTS = ("one", "few", "many", "diagonal", "horizontal", "vertical")


class Leaf(NamedTuple):
    """One object."""

    shape: str
    color: str
    size: str


class Node(NamedTuple):
    """Children that one of `OPERATORS` arranges."""

    operator: str
    children: tuple["Leaf | Node", ...]


Scene = Leaf | Node
Attributes = dict[str, tuple[str, ...]]


def walk(scene: Scene) -> Iterator[Scene]:
    """The scene and everything in it, parents first."""
    yield scene
    if isinstance(scene, Node):
        for child in scene.children:
            yield from walk(child)


def leaves(scene: Scene) -> list[Leaf]:
    """The objects, in drawing order."""
    return [part for part in walk(scene) if isinstance(part, Leaf)]


def to_plain(scene: Scene) -> dict[str, Any]:
    """The public form: `{shape, color, size}` or `{operator: [children]}`."""
    if isinstance(scene, Leaf):
        return scene._asdict()
    return {scene.operator: [to_plain(child) for child in scene.children]}


def to_prolog(scene: Scene) -> str:
    """The scene as a Prolog term, such as `stack(['circle_red_small'])`."""
    if isinstance(scene, Leaf):
        return f"'{'_'.join(scene)}'"
    return f"{scene.operator}([{','.join(map(to_prolog, scene.children))}])"


def concept_names(attributes: Attributes, *, lines: bool) -> list[str]:
    """The count and alignment concepts if `lines`, then every shape, colour and size."""
    values = [value for known in attributes.values() for value in known]
    return [*LINE_CONCEPTS, *values] if lines else values


def true_concepts(scene: Scene, attributes: Attributes, *, lines: bool) -> tuple[int, ...]:
    """0 or 1 for each of `concept_names`. They never reach training. An alignment needs two children."""
    objects = leaves(scene)
    flags = []
    if lines:
        seen = {part.operator for part in walk(scene) if isinstance(part, Node) and len(part.children) > 1}
        flags += [len(objects) == 1, 2 <= len(objects) <= 3, len(objects) > 3]
        flags += [not seen.isdisjoint(kind) for kind in (DIAGONALS, HORIZONTALS, VERTICALS)]
    for attribute, known in attributes.items():
        present = {getattr(leaf, attribute) for leaf in objects}
        flags += [value in present for value in known]
    return tuple(map(int, flags))
