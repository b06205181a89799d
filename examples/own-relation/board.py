"""Four discs on a chessboard. A scene is positive if a red disc and a blue one share a diagonal."""

import io
from itertools import permutations

import numpy as np
from PIL import Image, ImageDraw

from datagen import Description, Group, Sample

_COLOURS = ("red", "blue", "gold")
_CELL = 28


class Board:
    def describe(self) -> Description:
        return Description("binary", fingerprint="1", groups=["a bishop's move"], images=240)

    def read_group(self, index: int) -> Group:
        rng = np.random.default_rng(index)
        train = [Sample("train", _scene(rng, at % 2), at % 2) for at in range(120)]
        val = [Sample("val", _scene(rng, at % 2), at % 2) for at in range(40)]
        test = [Sample("test", _scene(rng, at % 2), at % 2) for at in range(80)]
        return Group([*train, *val, *test])


def _scene(rng: np.random.Generator, label: int) -> bytes:
    while True:
        cells = [divmod(int(cell), 8) for cell in rng.choice(64, 4, replace=False)]
        discs = list(zip(cells, ("red", "blue", *rng.choice(_COLOURS, 2)), strict=True))
        pairs = [(a, b) for (a, one), (b, other) in permutations(discs, 2) if (one, other) == ("red", "blue")]
        if any(abs(a[0] - b[0]) == abs(a[1] - b[1]) for a, b in pairs) == label:
            break
    image = Image.new("RGB", (8 * _CELL, 8 * _CELL), "white")
    for (row, column), colour in discs:
        left, top = column * _CELL + 4, row * _CELL + 4
        ImageDraw.Draw(image).ellipse((left, top, left + 19, top + 19), str(colour))
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
