import io
import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

from datagen.common.errors import UserError
from datagen.files import images
from datagen.files.images import Preprocessing, augment, decode


def encode(image, format="PNG", **options):
    image.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def palette_image():
    image = Image.new("P", (4, 4), 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (encode(Image.new("L", (4, 4), 90)), (90, 90, 90)),
        (encode(Image.new("1", (4, 4), 1)), (255, 255, 255)),
        (encode(Image.new("I;16", (4, 4), 257 * 100)), (100, 100, 100)),
        (encode(Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
        (encode(Image.new("RGBA", (4, 4), (0, 0, 0, 51))), (204, 204, 204)),
        (encode(palette_image()), (10, 20, 30)),
        (encode(palette_image(), transparency=1), (255, 255, 255)),
        (encode(Image.new("RGB", (4, 4), (1, 2, 3)), "WEBP", lossless=True), (1, 2, 3)),
    ],
    ids=["grey", "bilevel", "16-bit", "cmyk", "alpha", "palette", "transparent palette", "webp"],
)
def test_decode_gives_rgb(data, colour):
    assert decode(data).getpixel((0, 0)) == colour


def test_decode_applies_exif_rotation():
    image, exif = Image.new("RGB", (4, 2)), Image.Exif()
    image.putpixel((0, 0), (255, 0, 0))
    exif[0x0112] = 6  # A quarter turn clockwise.
    upright = decode(encode(image, exif=exif))
    assert (upright.size, upright.getpixel((1, 0))) == ((2, 4), (255, 0, 0))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not an image"),
        (b"text", "not an image"),
        (encode(Image.effect_noise((64, 64), 50))[:500], "corrupt"),
    ],
    ids=["empty", "text", "cut short"],
)
def test_corrupt_data(data, cause):
    with pytest.raises(UserError, match=f"{cause}.*remove it"):
        decode(data)


def test_pixel_limit(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 15)
    with pytest.raises(UserError, match="more than 15 pixels"):
        decode(encode(Image.new("RGB", (4, 4))))


def test_resize_keeps_the_border_of_a_square_and_the_centre_of_an_oblong():
    square = Image.new("RGB", (8, 8))
    square.paste((255, 0, 0), (0, 0, 2, 2))
    resize = Preprocessing(4, interpolation="nearest").resize
    assert resize(square)[:, 0, 0].tolist() == [255, 0, 0]
    oblong = Image.new("RGB", (24, 8), "white")
    oblong.paste(square, (8, 0))
    np.testing.assert_array_equal(resize(oblong), resize(square))


def test_preprocessing_survives_json():
    original = Preprocessing(32, (0.1, 0.2, 0.3), (1, 1, 1), "bilinear")
    assert Preprocessing(**json.loads(json.dumps(asdict(original)))) == original


def test_augment_depends_on_the_generator_and_fills_with_the_background():
    image = Image.new("RGB", (64, 48), (127, 127, 127))
    image.paste((255, 127, 127), (24, 16, 40, 32))
    first, again, other = (np.asarray(augment(image, np.random.default_rng(seed))) for seed in (0, 0, 1))
    assert first.shape == (48, 64, 3)
    assert (first == again).all() and (first != other).any()
    assert (first[..., 1:] == 127).all() and first[24, 32, 0] == 255
