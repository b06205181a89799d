"""Scenes of symbols, without pixels, for the tests of rules."""

from typing import NamedTuple

import numpy as np

from trainables.rules.grammar.construct import Language, Truth
from trainables.rules.grammar.measures import MEASURES
from trainables.rules.grammar.words import Names
from trainables.rules.scenes import Scenes

RED, BLUE, GREEN = range(3)
CIRCLE, SQUARE = range(2)
NAMES = Names(("colour", "shape"), (["red", "blue", "green"], ["circle", "square"]))
LANGUAGE = Language(((0, 1, 2), (0, 1)), tuple(MEASURES))


class Thing(NamedTuple):
    x: int
    y: int
    colour: int = RED
    shape: int = CIRCLE
    side: int = 40
    group: int = 0


def random_scenes(count, seed, fewest=1, most=6, lines=True):
    """On lines of any direction, or scattered."""
    rng, scenes = np.random.default_rng(seed), []
    for _ in range(count):
        step = [(1, 0), (0, 1), (1, 1), (1, -1), None, None][rng.integers(6)] if lines else None
        size = rng.integers(fewest, most + 1)
        places = rng.integers(0, 1000, (size, 2))
        if step:
            places = np.outer(np.arange(size) * 90 - 200, step) + 400 + rng.integers(-7, 8, (size, 2))
        colours = rng.integers(3, size=size) if rng.random() < 0.7 else np.full(size, rng.integers(3))
        rest = zip(
            colours,
            rng.integers(2, size=size),
            2 * rng.integers(5, 150, size),
            rng.integers(2, size=size),
            strict=True,
        )
        scenes.append([Thing(*map(int, (*place, *own))) for place, own in zip(places, rest, strict=True)])
    return scenes


def truth_of(scenes, rules=None, own_tables=None, frames=(1000, 1000)):
    """`frames` are the width and height of all the images, or of each."""
    table = np.zeros((7, max(1, *map(len, scenes)), len(scenes)), int)
    for column, scene in enumerate(scenes):
        table[:, : len(scene), column] = np.array([(1, *each) for each in scene]).reshape(-1, 7).T
    present, x, y, colour, shape, side, group = table
    slots = np.broadcast_to(np.arange(len(x))[:, None], x.shape)
    tables = {
        "box": np.stack([x - side // 2, y - side // 2, x + side // 2, y + side // 2]),
        "area": side**2 // (2 - shape),
        "frame": np.broadcast_to(frames, (len(scenes), 2)).T,
    }
    concepts, images = np.stack([colour, shape]), np.arange(len(scenes))
    return Truth(
        Scenes(present > 0, slots, x, y, group, concepts, images, tables, own_tables or {}).in_order(),
        rules or {},
    )
