"""Places, sizes and colours, against values worked out by hand."""

import colorsys
import io
from itertools import combinations
from random import Random

import numpy as np
import pytest
from PIL import Image

from datagen.common.errors import UserError
from datagen.kandy.config import Config
from datagen.kandy.drawing import draw_png
from datagen.kandy.layout import appearance, place
from datagen.kandy.scene import Leaf, Node

BLOCK = Leaf("square", "red", "large")


def centres(scene):
    return [(round(x), round(y)) for _, x, y in place(scene, Config(canvas_size=(240, 120)), Random(0))]


def ink(scene, seed=0, noisy=False):
    """The rows, columns and colours of all that is not background."""
    image = Image.open(
        io.BytesIO(draw_png(scene, Config(), Random(seed), noisy_color=noisy, noisy_size=noisy))
    )
    assert (image.format, image.mode, image.size) == ("PNG", "RGB", (224, 224))
    pixels = np.asarray(image)
    rows, columns = np.nonzero((pixels != 127).any(axis=2))
    return rows, columns, {tuple(color) for color in pixels[rows, columns].tolist()}


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("stack", [(120, 30), (120, 60), (120, 90)]),
        ("side_by_side", [(60, 60), (120, 60), (180, 60)]),
        ("diag_ul_lr", [(60, 30), (120, 60), (180, 90)]),
        ("diag_ll_ur", [(60, 90), (120, 60), (180, 30)]),
        ("grid", [(60, 30), (180, 30), (60, 90)]),
        ("in", [(120, 60)] * 3),
        ("quadrant_ul", [(60, 30)] * 3),
        ("quadrant_ur", [(180, 30)] * 3),
        ("quadrant_ll", [(60, 90)] * 3),
        ("quadrant_lr", [(180, 90)] * 3),
    ],
)
def test_places(operator, expected):
    assert centres(Node(operator, (BLOCK,) * 3)) == expected


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("stack", (60, 25)),
        ("stack_reduce_bb", (90, 25)),
        ("side_by_side", (50, 30)),
        ("side_by_side_reduce_bb", (50, 45)),
        ("diag_ul_lr", (50, 25)),
    ],
)
def test_boxes_shrink(operator, expected):
    assert centres(Node(operator, (Node("quadrant_ul", (BLOCK,)), BLOCK)))[0] == expected


def test_random_places_never_overlap():
    for seed in range(10):
        placed = place(Node("quadrant_ul", (Node("random", (BLOCK,) * 12),)), Config(), Random(seed))
        assert all(max(abs(a.x - b.x), abs(a.y - b.y)) >= 27 for a, b in combinations(placed, 2))
    with pytest.raises(UserError, match="no room for 100"):
        place(Node("random", (BLOCK,) * 100), Config(), Random(0))


def test_appearance_ignores_what_cannot_be_seen():
    def looks(*scenes):
        return len({appearance(scene, Config(), Random(0)) for scene in scenes})

    assert looks(Node("stack", (BLOCK,)), Node("diag_ll_ur", (BLOCK,)), BLOCK) == 1
    assert looks(Node("stack", (BLOCK, BLOCK)), Node("stack_reduce_bb", (BLOCK, BLOCK))) == 1
    assert looks(Node("stack", (BLOCK, BLOCK)), Node("side_by_side", (BLOCK, BLOCK))) == 2


@pytest.mark.parametrize(
    ("shape", "width", "height", "area"),
    [("square", 25, 25, 625), ("circle", 25, 25, 491), ("triangle", 22, 19, 203)],
)
def test_shapes(shape, width, height, area):
    rows, columns, colors = ink(Leaf(shape, "cyan", "large"))
    assert colors == {(0, 255, 255)}
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx((width, height), abs=1)
    assert len(rows) == pytest.approx(area, rel=0.12)
    assert (rows.mean(), columns.mean()) == pytest.approx((111.5, 111.5), abs=1.5)


def test_objects_keep_clear_of_the_border():
    _, columns, _ = ink(Node("side_by_side", (BLOCK,) * 30))
    assert (columns.min(), columns.max()) == (3, 220)


def test_noise():
    draws = [ink(BLOCK, seed, noisy=True) for seed in range(100)]
    assert {np.ptp(rows) + 1 for rows, _, _ in draws} == {23, 24, 25, 26, 27}
    hue, saturation, value = np.array([colorsys.rgb_to_hsv(*color) for _, _, (color,) in draws]).T
    assert np.std((hue + 0.5) % 1) == pytest.approx(0.01, rel=0.3)
    # A Gaussian of sigma 0.2, clipped at its mean, loses 0.2 / sqrt(2 pi) = 0.08 on average.
    assert (saturation.mean(), value.mean() / 255) == pytest.approx((0.92, 0.92), abs=0.035)
