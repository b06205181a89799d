"""Where each object of a scene goes. Boxes move objects and never scale them."""

import math
from collections.abc import Hashable
from random import Random
from typing import NamedTuple

from datagen.common.errors import UserError
from datagen.kandy.config import Config
from datagen.kandy.scene import HORIZONTALS, QUADRANTS, VERTICALS, Leaf, Node, Scene, walk

_TRIES = 50
_ROUNDS = 8


class Box(NamedTuple):
    """A rectangle by its centre and sides, in pixels. y grows downwards."""

    x: float
    y: float
    width: float
    height: float


class Placed(NamedTuple):
    """An object and its centre."""

    leaf: Leaf
    x: float
    y: float


def place(scene: Scene, config: Config, rng: Random) -> list[Placed]:
    """The objects in drawing order. Only the `random` operator draws from `rng`."""
    width, height = config.canvas_size
    return _place(scene, Box(width / 2, height / 2, width, height), config, rng)


def appearance(scene: Scene, config: Config, rng: Random) -> Hashable:
    """Equal for scenes that look the same, such as one object alone in a row and alone in a stack."""
    if any(isinstance(part, Node) and part.operator == "random" for part in walk(scene)):
        return scene
    spots = [(round(x), round(y), leaf) for leaf, x, y in place(scene, config, rng)]
    return tuple(sorted(spots, key=lambda spot: spot[:2]))


def _place(scene: Scene, box: Box, config: Config, rng: Random) -> list[Placed]:
    if isinstance(scene, Leaf):
        return [Placed(scene, box.x, box.y)]
    if scene.operator == "random":
        return _scatter(scene.children, box, config, rng)
    placed = []
    for index, child in enumerate(scene.children):
        placed += _place(child, _child_box(scene.operator, index, len(scene.children), box), config, rng)
    return placed


def _child_box(operator: str, index: int, count: int, box: Box) -> Box:
    x, y, width, height = box
    if operator == "in":
        return box
    if operator in QUADRANTS:
        right, down = (1 if operator[-1] == "r" else -1), (1 if operator[-2] == "l" else -1)
        return Box(x + right * width / 4, y + down * height / 4, width / 2, height / 2)
    if operator == "grid":
        side = math.ceil(math.sqrt(count))
        down_by, right_by = ((cell + 0.5) / side - 0.5 for cell in divmod(index, side))
        return Box(x + right_by * width, y + down_by * height, width / side, height / side)
    along = (index + 1) / (count + 1) - 0.5
    return Box(
        x if operator in VERTICALS else x + along * width,
        y if operator in HORIZONTALS else y + along * height * (-1 if operator == "diag_ll_ur" else 1),
        width if operator == "stack" else width / count,
        height if operator == "side_by_side" else height / count,
    )


def _scatter(children: tuple[Scene, ...], box: Box, config: Config, rng: Random) -> list[Placed]:
    """Moves each child, as a whole, to a free spot. A box that proves too small grows."""
    side = math.ceil(math.sqrt(len(children) + 1))
    cell = Box(0, 0, box.width / side, box.height / side)
    groups = [group for child in children if (group := _place(child, cell, config, rng))]
    bounds = [_bounds(group, config) for group in groups]
    for attempt in range(_ROUNDS):
        growth = 2 ** max(0, attempt - _ROUNDS // 2)
        spots = _free_spots(bounds, Box(box.x, box.y, box.width * growth, box.height * growth), config, rng)
        if spots is not None:
            return [
                Placed(leaf, x - old.x + new.x, y - old.y + new.y)
                for group, old, new in zip(groups, bounds, spots, strict=True)
                for leaf, x, y in group
            ]
    raise UserError(f"`random` finds no room for {len(groups)} children. Use fewer, or a larger canvas_size.")


def _bounds(group: list[Placed], config: Config) -> Box:
    """The box around objects at their largest, with half the padding on each side."""
    margin = config.size_noise + config.padding
    spots = [(x, y, (config.sizes[leaf.size] + margin) / 2) for leaf, x, y in group]
    left, right = min(x - reach for x, _, reach in spots), max(x + reach for x, _, reach in spots)
    top, bottom = min(y - reach for _, y, reach in spots), max(y + reach for _, y, reach in spots)
    return Box((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)


def _free_spots(bounds: list[Box], area: Box, config: Config, rng: Random) -> list[Box] | None:
    def coordinate(centre: float, room: float, extent: float, canvas: int) -> float:
        low, high = max(centre - room / 2, 0) + extent / 2, min(centre + room / 2, canvas) - extent / 2
        return rng.uniform(low, high) if low < high else (low + high) / 2

    taken: list[Box] = []
    for _, _, width, height in bounds:
        for _ in range(_TRIES):
            x = coordinate(area.x, area.width, width, config.canvas_size[0])
            y = coordinate(area.y, area.height, height, config.canvas_size[1])
            if all(2 * abs(x - tx) >= width + w or 2 * abs(y - ty) >= height + h for tx, ty, w, h in taken):
                taken.append(Box(x, y, width, height))
                break
        else:
            return None
    return taken
