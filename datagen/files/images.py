"""Encoded bytes to the square pixels that a backbone takes."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from datagen.common.errors import UserError
from datagen.files.greys import GreyScale, is_deep, lone_range, to_8_bits

MAX_PIXELS = 80_000_000
"""Larger images are refused before they are decoded: this many take 320 MB."""

ORIGIN = "origin"
"""The key in an image's `info` for where it came from, which opens the message of an error."""

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_MAX_DEGREES = 20.0
_CROP_AREA = (0.9, 1.0)
_CROP_ASPECT = (0.95, 1.05)


@dataclass(frozen=True)
class Preprocessing:
    """How an image becomes a model's input: `(resize(image) / 255 - mean) / std`.

    `dataclasses.asdict` gives JSON, and `Preprocessing(**data)` reads it back.
    """

    size: int
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    interpolation: str = "bicubic"
    """The lower-case name of one of Pillow's resampling filters."""
    resized: int | None = None
    """Resize the shorter side to this, and only then cut out the centre, as a model's own processor does."""
    squashed: bool = False
    """With `resized`: resize both sides to it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", tuple(map(float, self.mean)))
        object.__setattr__(self, "std", tuple(map(float, self.std)))

    def of_whole_image(self) -> "Preprocessing":
        """The same, but with all of the image squashed to the square."""
        return replace(self, resized=self.size, squashed=True)

    def resize(self, image: Image.Image) -> np.ndarray:
        """uint8 [3, size, size]"""
        resample = Image.Resampling[self.interpolation.upper()]
        square = to_rgb(image).resize((self.size, self.size), resample, self.window(*image.size))
        return np.asarray(square).transpose(2, 0, 1)

    def window(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The part of an image that the model sees. Without `resized`, the largest central square."""
        if (resized := self.resized) is None:
            side = min(width, height)
            left, top = (width - side) / 2, (height - side) / 2
            return left, top, left + side, top + side

        def span(length: int) -> tuple[float, float]:
            scaled = resized if self.squashed else resized * length // min(width, height)
            start = (scaled - self.size) // 2
            return start * length / scaled, (start + self.size) * length / scaled

        (left, right), (top, bottom) = span(width), span(height)
        return left, top, right, bottom

    def normalise(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 [..., 3, h, w] to float32 of the same shape."""
        mean, std = (np.array(values, np.float32)[:, None, None] for values in (self.mean, self.std))
        return (pixels.astype(np.float32) / 255 - mean) / std


def decode(data: bytes, origin: object = "", greys: GreyScale | None = None) -> Image.Image:
    """An upright RGB image, with white behind anything transparent. Bad data is a `UserError` at `origin`.

    `greys` is the scale of the image's data set, for greys of more than 8 bits.
    """
    with opened(data, origin) as image:
        return to_rgb(turned_upright(image), greys)


@contextmanager
def opened(data: bytes, origin: object = "") -> Iterator[Image.Image]:
    """The image, of which only the header has been read. Bad data is a `UserError` at `origin`."""
    with _explaining_bad_image(origin):
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def upright(image: Image.Image, origin: object = "", greys: GreyScale | None = None) -> Image.Image:
    """What `decode` gives for the file of an image that is open already. `image` is not changed."""
    with _explaining_bad_image(origin):
        return to_rgb(turned_upright(image.copy()), greys)


def with_8_bits(data: bytes, origin: object, greys: GreyScale | None) -> bytes:
    """An image of deep greys as a PNG on its data set's scale, and any other as it is."""
    with opened(data, origin) as header:
        if not is_deep(header):
            return data
    decode(data, origin, greys).convert("L").save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def turned_upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # Broken metadata raises many types, and leaves the pixels usable.
        ImageOps.exif_transpose(image, in_place=True)
    return image


@contextmanager
def _explaining_bad_image(origin: object) -> Iterator[None]:
    where = f"{origin}: " if origin else ""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        problem = f"The image has more than {MAX_PIXELS:,} pixels"
        raise UserError(f"{where}{problem}. Scale it down or remove it.") from error
    except UnidentifiedImageError as error:
        problem = f"The data is not an image in a known format ({', '.join(_FORMATS)})"
        raise UserError(f"{where}{problem}. Convert it or remove it.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UserError(f"{where}The image is corrupt ({error}). Replace it or remove it.") from error


def augment(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A random rotation and resized crop, of the same size, filled with the colour of the top left corner.

    The paper names the two operations but no ranges. These are mild, so that a KANDY label survives: a
    square stays a square, left stays left, and a small object does not become a large one.
    """
    image = to_rgb(image)
    degrees = rng.uniform(-_MAX_DEGREES, _MAX_DEGREES)
    area, aspect = rng.uniform(*_CROP_AREA), rng.uniform(*_CROP_ASPECT)
    width = image.width * min(1.0, math.sqrt(area * aspect))
    height = image.height * min(1.0, math.sqrt(area / aspect))
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
    rotated = image.rotate(degrees, Image.Resampling.BILINEAR, fillcolor=image.getpixel((0, 0)))
    return rotated.resize(image.size, Image.Resampling.BILINEAR, box=(left, top, left + width, top + height))


def to_rgb(image: Image.Image, greys: GreyScale | None = None) -> Image.Image:
    if is_deep(image):
        image = to_8_bits(image, greys if isinstance(greys, tuple) else lone_range(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
