"""The images that a user gives a model: paths, folders, Pillow's own and tensors; or their features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from datagen.common.errors import UserError, suggest
from datagen.files.greys import GreyScale
from datagen.files.images import ORIGIN, decode, upright
from datagen.files.listing import IMAGE_SUFFIXES, images_under, printable
from datagen.manifest.array_samples import as_features, as_image, as_pixels, samples_in
from datagen.manifest.arrays import holds_arrays
from datagen.manifest.in_memory import as_array
from datagen.manifest.scene_tables import SceneTables, holds_scene_tables
from datagen.protocol.symbols import SymbolicScene

Picture = str | Path | Image.Image | np.ndarray | Tensor | SymbolicScene
Pictures = Picture | Sequence[Picture]


def listed(images: Pictures) -> list[Picture]:
    """One image or several, with each folder, file of arrays or tensor replaced by the samples in it.

    The arrays that remain are feature vectors.
    """
    found: list[Picture] = []
    for each in [images] if isinstance(images, Picture) else images:
        if isinstance(each, np.ndarray | Tensor):
            found += _in_array(as_array(each))
        elif isinstance(each, SymbolicScene):
            found.append(each)
        elif isinstance(each, str | Path) and holds_scene_tables(each):
            found += SceneTables(Path(each).expanduser()).scenes.values()
        elif _is_array_file(each):
            found += _in_array(samples_in(Path(str(each)).expanduser()).values)
        elif isinstance(each, Image.Image) or not (folder := Path(each).expanduser()).is_dir():
            found.append(each)
        elif inside := sorted(images_under(folder)):
            found += inside
        else:
            raise UserError(
                f"{folder} holds no image. Give a folder with some ({', '.join(IMAGE_SUFFIXES)})."
            )
    return found


def _is_array_file(picture: Picture) -> bool:
    return (
        isinstance(picture, str | Path)
        and (file := Path(picture).expanduser()).is_file()
        and holds_arrays(file)
    )


def _in_array(values: np.ndarray) -> list[Picture]:
    """Features are [d] or [n, d]. Images are [n, height, width], or have channels, first or last."""
    if values.ndim and not len(values):
        return []
    if values.ndim < 3:
        return list(as_features(np.atleast_2d(values), "The array of features"))
    is_one_image = values.ndim == 3 and not {values.shape[0], values.shape[2]}.isdisjoint((1, 3, 4))
    return list(map(as_image, as_pixels(values[None] if is_one_image else values, "The array of images")))


def single(image: Picture) -> Picture:
    """`FOLDER/NAME` is one scene of the tables in that folder."""
    if isinstance(image, str | Path) and not (path := Path(image).expanduser()).exists():
        for folder in filter(holds_scene_tables, path.parents):
            scenes, name = SceneTables(folder).scenes, path.relative_to(folder).as_posix()
            if name not in scenes:
                raise UserError(f"{folder} has no scene {name!r}. {suggest(name, list(scenes)[:1000])}")
            return scenes[name]
    found = listed(image) if isinstance(image, np.ndarray | Tensor) or _is_array_file(image) else [image]
    if len(found) != 1:
        raise UserError(f"This takes one sample, and was given {len(found):,}. Choose one row.")
    return found[0]


def open_image(image: Picture, number: int | None = None, greys: GreyScale | None = None) -> Image.Image:
    """Upright and in RGB, whichever way it is given. Later errors name its file, or its `number` in a list."""
    image = single(image)
    if isinstance(image, SymbolicScene):
        raise UserError("This needs an image, and was given a scene's symbols. Give the image.")
    if isinstance(image, np.ndarray | Tensor):
        raise UserError("This needs an image, and was given its features. Give the image.")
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
