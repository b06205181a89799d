"""The finder `plain` on drawings as people make them."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from datagen.features.objects.finders.plain import Plain
from datagen.features.objects.found import from_map
from datagen.features.objects.views.geometry import Silhouette
from datagen.features.objects.views.ink import Colour, Fill
from datagen.files.images import decode
from orchestrator.upgrade.plain_finder import PlainBackground
from tests.scenes import BLUE, GREEN, RED, picture
from trainables.rules.colours import colour_name

WHITE = (245, 245, 245)
SHAPES = ("square", RED, 20, 10, 30), ("circle", GREEN, 80, 20, 36), ("triangle", BLUE, 140, 50, 34)
BOXES = [[20, 10, 50, 40], [80, 20, 116, 56], [140, 50, 174, 84]]
FLAT = np.asarray(picture(*SHAPES, background=WHITE)).astype(float)
IS_OBJECT = (FLAT != WHITE).any(2, keepdims=True)
DOWN, ACROSS = np.mgrid[:100, :200][..., None]
GRAIN = np.random.default_rng(0).normal(0, 1, (100, 200, 1))


def as_image(pixels):
    return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG")
    return decode(file.getvalue())


def painted(paint):
    """`paint` gives an object's pixels from its colour, and from places that run from 0 to 1 over its box."""
    pixels = FLAT.copy()
    for left, top, right, bottom in BOXES:
        box = slice(top, bottom), slice(left, right)
        own = paint(FLAT[box], (ACROSS[box] - left) / (right - left), (DOWN[box] - top) / (bottom - top))
        pixels[box] = np.where(IS_OBJECT[box], own, WHITE)
    return as_image(pixels)


def outlined(fill=None, ink=None, hatched=False):
    image = Image.new("RGB", (200, 100), WHITE)
    pen = ImageDraw.Draw(image)
    for (_, colour, *_), (left, top, right, bottom) in zip(SHAPES, BOXES, strict=True):
        pen.rectangle((left, top, right - 1, bottom - 1), fill and colour, ink or colour, 2)
        for x in range(left, right, 4) if hatched else ():
            pen.line((x, top, x, bottom - 1), colour)
    return image


STYLES = {
    "smoothed": as_image(FLAT).resize((600, 300)).resize((200, 100), Image.Resampling.LANCZOS),
    "outlines": outlined(),
    "hatched": outlined(hatched=True),
    "black edges": outlined(fill=True, ink="black"),
    "shaded": painted(lambda colour, x, y: colour * (1.1 - 0.7 * np.hypot(x - 0.3, y - 0.3))),
    "shaded in bands": painted(lambda colour, x, y: colour * (1 - 0.15 * np.floor(4 * y))),
    "gradient": as_image(np.where(IS_OBJECT, FLAT, 250 - DOWN * (1, 0.8, 0.3))),
    "texture": as_image(np.where(IS_OBJECT, FLAT, 220 + 9 * GRAIN)),
    "paper in orange light": as_image(FLAT * (0.9, 0.7, 0.45) * (1 - ACROSS / 800) + 2 * GRAIN),
}


def find(image, **options):
    return Plain(**options).find([image])[0]


@pytest.mark.parametrize("saved", [lambda image: image, as_jpeg], ids=["png", "jpeg"])
@pytest.mark.parametrize("style", STYLES)
def test_each_style_gives_the_shapes_with_their_hues(style, saved):
    found = find(image := saved(STYLES[style]))
    assert found.boxes == pytest.approx(np.array(BOXES), abs=3)
    across, up = Colour()(image, found)[:, :2].T
    assert (np.degrees(np.arctan2(up, across))).tolist() == pytest.approx([0, 120, -120], abs=15)


def test_an_outline_has_its_whole_silhouette_and_fill_tells_it_from_hatching_and_solids():
    fills = {}
    for name, image in {
        "hollow": outlined(),
        "hatched": outlined(hatched=True),
        "solid": outlined(fill=True),
    }.items():
        found = find(image)
        assert Silhouette()(image, found)[:, 0].tolist() == [1, 1, 1]
        fills[name] = Fill()(image, found).ravel()
    # A line in four covers 0.25, and 0.7 counts as solid.
    assert pytest.approx(np.tile([0, 0.25 / 0.7, 1], (3, 1)), abs=0.08) == np.array(list(fills.values())).T


@pytest.mark.parametrize("saved", [lambda image: image, as_jpeg], ids=["png", "jpeg"])
@pytest.mark.parametrize("text", ["0 4 8 7", "A g B R", "i j ! k"])
def test_each_digit_or_letter_is_one_object(text, saved):
    image = Image.new("RGB", (200, 100), WHITE)
    ImageDraw.Draw(image).text((10, 20), text, BLUE, ImageFont.load_default(40))
    assert len(find(saved(image))) == 4


@pytest.mark.parametrize("cut", [lambda x, y: x < 0.5, lambda x, y: y < 0.6])
def test_a_shape_in_two_colours_is_one_object_unless_you_say_otherwise(cut):
    image = painted(lambda colour, x, y: np.where(cut(x, y), colour, (0, 0, 0)))
    assert find(image).boxes.tolist() == BOXES
    assert len(find(image, touching="apart")) == 6


def test_objects_that_overlap_or_lie_in_each_other_stay_apart_unless_you_say_otherwise():
    image = picture(
        *(("square", RED, 10, 10, 30), ("square", BLUE, 25, 10, 30)),
        *(("circle", RED, 70, 10, 60), ("square", GREEN, 90, 30, 16)),
    )
    assert (len(find(image)), len(find(image, touching="together"))) == (4, 2)


def test_a_shape_within_an_outline_is_an_object_too():
    image = picture(("circle", RED, 40, 40, 20))
    ImageDraw.Draw(image).rectangle((20, 20, 79, 79), outline=BLUE, width=2)
    assert find(image).boxes.tolist() == [[20, 20, 80, 80], [40, 40, 60, 60]]


def nested_outlines(outer, inner, paper):
    image = Image.new("RGB", (128, 128), paper)
    ImageDraw.Draw(image).ellipse((10, 10, 110, 110), outline=outer)
    ImageDraw.Draw(image).rectangle((45, 45, 75, 75), outline=inner)
    return image


@pytest.mark.parametrize(
    "saved", [lambda image: image, lambda image: image.resize((200, 200), Image.Resampling.LANCZOS)]
)
@pytest.mark.parametrize(
    ("outer", "inner", "paper"),
    [
        ("black", "black", "white"),
        ("blue", "red", "white"),
        ("white", "white", "black"),
        ("red", "white", "white"),
    ],
)
def test_a_thin_outline_is_hollow_and_has_its_own_ink_whatever_it_encloses(outer, inner, paper, saved):
    found = find(image := saved(nested_outlines(outer, inner, paper)))
    assert colour_name(Colour()(image, found)[0]) == outer and Fill()(image, found)[0, 0] < 0.1


def test_the_edge_of_a_sheet_and_dust_are_no_objects():
    pixels = FLAT + 2 * GRAIN
    pixels[:, :2] = pixels[90:92, 60:62] = 30
    assert find(as_image(pixels)).boxes.tolist() == BOXES


real_data = pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs real data")


@real_data
def test_kandy_scenes_give_the_released_finders_masks():
    def masks(found):
        return sorted(
            (box, mask.tobytes()) for box, mask in zip(found.boxes.tolist(), found.masks, strict=True)
        )

    files = sorted(Path(os.environ["ORCHESTRATOR_TEST_DATA"], "kandy-hard", "train").rglob("*.png"))[::8]
    assert len(files) > 50
    for image in (decode(file.read_bytes()) for file in files):
        assert masks(find(image)) == masks(from_map(PlainBackground()(image)))


@real_data
def test_the_symbols_on_photographed_cards_are_counted():
    folder = Path(os.environ["ORCHESTRATOR_TEST_DATA"], "set-cards")
    cards = [
        row
        for row in csv.DictReader((folder / "cards.csv").read_text().splitlines())
        if row["split"] == "val"
    ][::3]
    counts = [len(find(decode((folder / card["file"]).read_bytes()))) for card in cards]
    assert np.mean(np.equal(counts, [int(card["number"]) for card in cards])) >= 0.97
