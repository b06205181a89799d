"""A scene is a tree: objects at the leaves, operators that place them at the nodes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

SHAPES = ("circle", "triangle", "square")

VERTICALS = ("stack", "stack_reduce_bb")
HORIZONTALS = ("side_by_side", "side_by_side_reduce_bb")
DIAGONALS = ("diag_ul_lr", "diag_ll_ur")
LINES = VERTICALS + HORIZONTALS + DIAGONALS
QUADRANTS = ("quadrant_ul", "quadrant_ur", "quadrant_ll", "quadrant_lr")
OPERATORS = (*LINES, "grid", "in", *QUADRANTS, "random")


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
