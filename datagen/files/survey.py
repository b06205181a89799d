"""One quick look at every image before it is given to a split: its size, its encoding and a thumbnail."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.files.digests import Photo
from datagen.files.greys import GreyRange, extremes, is_deep, shared_range
from datagen.files.images import opened, to_rgb, turned_upright
from datagen.storage.folder import Folder

VERSION = 1
THUMBNAIL_SIDE = 8
_LEAST_DECODED = (32, 32)
"""A JPEG is decoded at down to an eighth of its size, which is several times as fast."""

Read = Callable[[Photo], bytes]
"""Gives the encoded image."""


class _Glance(NamedTuple):
    size: tuple[int, int] = (0, 0)
    step: float = 0.0
    greys: GreyRange = (np.nan, np.nan)
    is_drawing: bool = False
    thumbnail: np.ndarray = np.zeros((THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.uint8)


@dataclass(frozen=True)
class Survey:
    """Each array has a row for each image."""

    sizes: np.ndarray
    """[n, 2] Width and height. They are 0 for an image that cannot be read."""
    steps: np.ndarray
    """[n] How coarsely a lossy format has rounded the brightness. 0 for a lossless one."""
    greys: np.ndarray
    """[n, 2] The extremes of greys of more than 8 bits, and otherwise NaN."""
    are_drawings: np.ndarray
    """[n] Whether much of the image has exactly one colour, which no camera gives."""
    thumbnails: np.ndarray
    """uint8 [n, side, side, 3] Deep greys run from their own least value to their greatest."""

    def __getitem__(self, rows: Sequence[int] | np.ndarray) -> "Survey":
        return Survey(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Survey"]) -> "Survey":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def are_readable(self) -> np.ndarray:
        return self.sizes[:, 0] > 0

    @property
    def are_deep(self) -> np.ndarray:
        return ~np.isnan(self.greys[:, 0])

    def all_are_square(self) -> bool:
        return bool((self.sizes[:, 0] == self.sizes[:, 1]).all())

    def grey_range(self) -> GreyRange | None:
        """The one scale of all its deep greys, if it has any."""
        deep = self.greys[self.are_deep]
        return shared_range(deep.tolist()) if len(deep) else None


def survey(photos: Sequence[Photo], read: Read, memos: Folder) -> Survey:
    """It is remembered by the content of `photos`, so that a class is looked at once."""
    memo = f"survey-{content_key(VERSION, [photo.digest for photo in photos])}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile):  # A zip file has checksums of its own.
        return Survey(**np.load(io.BytesIO(memos.read(memo))))
    glances = [_glance(photo, read) for photo in photos]
    found = Survey(*map(np.array, zip(*glances, strict=True)))
    if found.are_readable.all():
        np.savez(buffer := io.BytesIO(), **vars(found))
        with suppress(OSError, UserError):  # Without a memo the next run is only slower.
            memos.write(memo, buffer.getvalue())
    return found


def _glance(photo: Photo, read: Read) -> _Glance:
    """A fault is left to the caller, who knows whether the image is used."""
    with suppress(UserError), opened(read(photo)) as image:
        (width, height), step = image.size, _rounding_step(image)
        drafted = image.draft("RGB", _LEAST_DECODED)
        if drafted:  # Its last row and column may stand for only a part of a block.
            image = image.resize(_LEAST_DECODED, Image.Resampling.BILINEAR, drafted[1])
        image = turned_upright(image)
        low, high = greys = extremes(image) if is_deep(image) else _Glance().greys
        image = to_rgb(image, (low, max(high, low + 1e-9)))
        thumbnail = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
        return _Glance((width, height), step, greys, _is_drawing(image), np.asarray(thumbnail))
    return _Glance()


def _rounding_step(image: Image.Image) -> float:
    """JPEG's mean step for the nine lowest frequencies. WebP does not tell its own, so it gets a usual one."""
    if tables := getattr(image, "quantization", None):
        return float(np.reshape(tables[min(tables)], (8, 8))[:3, :3].mean())
    return 12.0 if image.format == "WEBP" else 0.0


def _is_drawing(image: Image.Image) -> bool:
    sampled = image.resize((16, 16), Image.Resampling.NEAREST).getcolors(256)
    return max(count for count, _ in sampled or [(0, 0)]) >= 96
