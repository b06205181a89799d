"""The images that a user gives a model: paths, folders and Pillow's own."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from datagen.common.errors import UserError
from datagen.files.greys import GreyScale
from datagen.files.images import ORIGIN, decode, upright
from datagen.files.listing import IMAGE_SUFFIXES, images_under, printable

Picture = str | Path | Image.Image
Pictures = Picture | Sequence[Picture]


def listed(images: Pictures) -> list[Picture]:
    """One image or several, with each folder replaced by the images under it."""
    found: list[Picture] = []
    for each in [images] if isinstance(images, str | Path | Image.Image) else images:
        if isinstance(each, Image.Image) or not (folder := Path(each).expanduser()).is_dir():
            found.append(each)
        elif inside := sorted(images_under(folder)):
            found += inside
        else:
            raise UserError(
                f"{folder} holds no image. Give a folder with some ({', '.join(IMAGE_SUFFIXES)})."
            )
    return found


def open_image(image: Picture, number: int | None = None, greys: GreyScale | None = None) -> Image.Image:
    """Upright and in RGB, whichever way it is given. Later errors name its file, or its `number` in a list."""
    if isinstance(image, Image.Image):
        unnamed = "The image" if number is None else f"Image {number}"
        origin = image.info.get(ORIGIN) or printable(getattr(image, "filename", "")) or unnamed
        opened = upright(image, origin, greys)
    else:
        origin = printable(str(image))
        opened = decode(_read(Path(image).expanduser(), origin), origin, greys)
    opened.info[ORIGIN] = origin
    return opened


def _read(path: Path, origin: str) -> bytes:
    try:
        if path.exists() and not path.is_file():  # Reading a pipe would never end.
            raise UserError(f"Cannot read the image {origin}: it is no plain file. Check its path.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the image {origin}: {error.strerror}. Check its path.") from None
