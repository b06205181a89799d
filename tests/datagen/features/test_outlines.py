"""Line drawings: which outlines are objects, what is measured of each, and how two are related."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from datagen.features.objects.finders.plain import Plain
from datagen.features.objects.outlines import outline_arrays
from datagen.features.objects.spec import INSIDE, LIKENESSES, MEASURE, RELATION, TOUCHING
from datagen.features.objects.views.strokes import Strokes

SIDE = 200
ODD = np.array([0, 34 - 6j, 40 + 14j, 22 + 12j, 16 + 36j, -2 + 24j]) - (18 + 13j)
"""A polygon without symmetry, as complex numbers."""
OTHER = np.array([0, 40, 30 + 10j, 40 + 30j, 10 + 30j]) - (22 + 15j)


def drawing(*shapes, width=1):
    """Each is the box of an ellipse, or the corners of a polygon."""
    pen = ImageDraw.Draw(image := Image.new("RGB", (SIDE, SIDE), "white"))
    for shape in shapes:
        if isinstance(shape, tuple):
            pen.ellipse(shape, outline="black", width=width)
        else:
            pen.line([(each.real, each.imag) for each in (*shape, *shape[:2])], "black", width, "curve")
    return image


def seen(image):
    """The boxes, the measures, and each relation's pairs. The objects are numbered from left to right."""
    found = Plain().find([image])[0]
    order, arrays = found.boxes[:, 0].argsort(), outline_arrays(found, SIDE, 8)
    facts = {
        name.removeprefix(MEASURE): values[order, 0] for name, values in arrays.items() if MEASURE in name
    }
    for name in (TOUCHING, INSIDE, *LIKENESSES):
        holds = np.unpackbits(arrays[RELATION + name], axis=1)[order][:, order]
        facts[name] = {tuple(pair) for pair in np.argwhere(holds).tolist()}
    return found.boxes[order], facts


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    ("circles", "inside", "touching"),
    [
        ([(20, 20, 120, 120), (50, 50, 80, 80)], {(1, 0)}, set()),
        ([(20, 20, 160, 160), (40, 40, 130, 130), (70, 70, 100, 100)], {(1, 0), (2, 0), (2, 1)}, set()),
        ([(20, 20, 70, 70), (70, 20, 120, 70)], set(), {(0, 1), (1, 0)}),
        ([(20, 20, 120, 120), (80, 50, 120, 90)], {(1, 0)}, {(0, 1), (1, 0)}),
        ([(20, 20, 120, 120), (108, 108, 128, 128)], set(), set()),  # Their boxes overlap.
    ],
)
def test_outlines_within_and_beside_others_are_objects(circles, inside, touching, width):
    boxes, facts = seen(drawing(*circles, width=width))
    assert boxes.shape == (len(circles), 4) and np.abs(boxes - np.add(circles, (0, 0, 1, 1))).max() <= 4
    assert (facts[INSIDE], facts[TOUCHING]) == (inside, touching)


def test_an_earlier_editions_outlines_stay_together():
    image = drawing((20, 20, 120, 120), (50, 50, 80, 80), (120, 45, 170, 95))
    assert [len(Plain(outlines=way).find([image])[0]) for way in ("apart", "together")] == [3, 1]


def test_a_sign_or_a_pattern_with_several_holes_is_one_object():
    pen = ImageDraw.Draw(image := drawing((20, 110, 90, 180)))
    pen.text((20, 10), "8 B", "black", ImageFont.load_default(70))
    pen.line((55, 110, 55, 180), "black")
    pen.rectangle((110, 110, 180, 180), outline="black")
    for down in range(124, 180, 14):
        pen.line((110, down, 180, down), "black")
    pen.rounded_rectangle((135, 10, 165, 100), 15, outline="black")
    pen.line((135, 55, 165, 55), "black")
    assert len(seen(image)[0]) == 5


def test_measures_of_plain_figures():
    square, ell = np.array([0, 40, 40 + 40j, 40j]), np.array([0, 20, 20 + 20j, 40 + 20j, 40 + 40j, 40j])
    _, facts = seen(
        drawing((5, 5, 65, 25), square + 30 + 120j, ell + 90 + 120j, np.array([0, 50, 25 - 43j]) + 140 + 60j)
    )
    assert facts["elongation"] == pytest.approx([61 / 21, 1, 1.46, 1], abs=0.1)
    assert facts["convexity"] == pytest.approx([1, 1, 6 / 7, 1], abs=0.05)
    assert facts["corners"][1:].tolist() == [4, 6, 3] and seen(drawing((5, 5, 65, 65)))[1]["corners"] == 0
    assert facts["gap"][1:3] == pytest.approx([100 * 19 / SIDE] * 2)


@pytest.mark.parametrize(
    ("second", "alike"),
    [
        (ODD, "111111"),
        (ODD * np.exp(2j), "011011"),
        (ODD.conj(), "001001"),
        (ODD * 1.6, "000111"),
        (ODD * 1.6 * np.exp(4j), "000011"),
        (ODD.conj() * 0.7 * np.exp(1j), "000001"),
        (OTHER, "000000"),
    ],
)
def test_likeness_holds_up_to_just_what_was_changed(second, alike):
    """In the order: as they lie, turned, mirrored, and those three at any size."""
    _, facts = seen(drawing(ODD + 40 + 50j, second + 135 + 130j))
    assert [facts[name] for name in LIKENESSES] == [
        {(0, 1), (1, 0)} if each == "1" else set() for each in alike
    ]


def test_strokes_tell_digits_apart_at_another_size_slant_and_colour():
    def strokes(digit, size, slant, ink):
        image = Image.new("RGB", (120, 120), "white")
        ImageDraw.Draw(image).text((45, 20), str(digit), ink, ImageFont.load_default(size))
        image = image.transform(image.size, Image.Transform.AFFINE, (1, slant, 0, 0, 1, 0), fillcolor="white")
        return Strokes()(image, Plain().find([image])[0])[0]

    plain, other = (
        [strokes(each, *style) for each in range(10)] for style in ((30, 0, "black"), (70, 0.3, "red"))
    )
    assert np.inner(other, plain).argmax(1).tolist() == list(range(10))
