"""Where the samples of a manifest lie, and the bytes that are stored for each."""

import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from datagen.files.digests import Photo, hash_photos, read_image
from datagen.files.greys import GreyScale
from datagen.files.images import decode, opened, with_8_bits
from datagen.protocol.source import Split

MAX_SHORT_SIDE = 384
SHRUNK_BYTES = 120_000
"""The rough size of a shrunk photograph."""
_MAX_JPEG_SIDE = 65_500


class Store:
    """Image files under `root`. A subclass reads them out of a few large files instead.

    It is pickled to the workers, so it holds no images.
    """

    unit = "images"
    features = 0
    """How many each sample has, where the samples are feature vectors and no images."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def photos(self, files: Sequence[str], memos: Path, batch: str) -> list[Photo]:
        """Those files with their digests, which may be remembered in `memos` under the name of the `batch`."""
        return hash_photos(self.root, files, memos, batch)

    def in_order(self, pools: dict[Split, list[Photo]]) -> dict[Split, list[Photo]]:
        """One class's chosen samples, as they are to be stored."""
        return pools

    def encoded(self, photo: Photo) -> bytes:
        """The encoded image as the data set has it."""
        return read_image(self.root / photo.path)

    def origin_of(self, photo: Photo) -> object:
        """What an error about the image names."""
        return self.root / photo.path

    def load(self, photo: Photo, greys: GreyScale | None = None) -> bytes:
        """The encoded image to store."""
        return stored_form(self.encoded(photo), self.origin_of(photo), greys)


def stored_form(data: bytes, origin: object, greys: GreyScale | None = None) -> bytes:
    """A large image upright and shrunk, and a small one with 8 bits."""
    with opened(data, origin) as header:
        is_small = min(header.size) <= MAX_SHORT_SIDE
    return with_8_bits(data, origin, greys) if is_small else shrunk(decode(data, origin, greys))


def shrunk(image: Image.Image) -> bytes:
    """An image in RGB, encoded at no more than the stored size. A small one loses nothing."""
    scale, encoded = MAX_SHORT_SIDE / min(image.size), io.BytesIO()
    if scale >= 1:
        image.save(encoded, "PNG")
        return encoded.getvalue()
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)
    image.info.clear()
    image.save(encoded, "JPEG" if max(image.size) <= _MAX_JPEG_SIDE else "PNG", quality=95, subsampling=0)
    return encoded.getvalue()
