"""What a reader knows about photographs on disk before any are chosen, and the bytes that it stores."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from datagen.common.errors import UserError
from datagen.files.digests import Photo, read_at_most
from datagen.files.images import decode
from datagen.photos.image_concepts import ImageConcepts
from datagen.protocol.source import Split

Pools = dict[Split, list[Photo]]
MAX_SHORT_SIDE = 384
MAX_FILE_BYTES = 512 * 2**20
SHRUNK_BYTES = 120_000
"""The rough size of a shrunk photograph."""
_MAX_JPEG_SIDE = 65_500


@dataclass(frozen=True)
class Published:
    """The size of the data set that the paper used."""

    title: str
    classes: int
    train: int
    test: int


class Layout:
    """One data set on disk. Construction checks the layout, and raises `UserError` for a wrong one."""

    root: Path
    classes: list[str]
    """Display names, in label order."""
    published: Published | None = None
    class_concepts: dict[str, list[str]] | None = None
    all_concepts: list[str] | None = None
    notes: Sequence[str] = ()
    skipped: Sequence[str] = ()
    domains: Sequence[str] = ()
    aliases: Mapping[str, list[str]] = {}
    numbers: Mapping[str, int] = {}
    has_image_concepts = False
    """Whether the labels of `image_concepts` are the data set's only concepts."""
    columns: Sequence[str] = ()
    """Sentences on the roles of its tables' columns."""
    concept_tables: Sequence[Path] = ()
    """Those of its tables that may label each image's concepts."""
    origins: Mapping[str, str] = {}
    """By path, the value of `data.columns.group`."""
    possible_origins: Mapping[str, Mapping[str, str]] = {}
    """The same for columns that look like such a one, by the setting that would choose each."""

    def photos(self, index: int) -> Pools:
        """One class's photographs, under only those splits that the data set itself has."""
        raise NotImplementedError

    def image_concepts(self) -> ImageConcepts:
        """The concept labels of each photograph, where the data set brings them."""
        raise UserError(
            "This data set labels no image's concepts. Give `data.image_concepts` the path of a table."
        )

    def where(self, index: int) -> Path:
        """The path to name in an error about one class."""
        return self.root

    def load(self, photo: Photo) -> bytes:
        """The encoded image to store."""
        return load_image(self.root / photo.path)


def load_image(path: Path) -> bytes:
    return shrunk(read_at_most(path, MAX_FILE_BYTES, "Scale it down or remove it."), path)


def shrunk(data: bytes, origin: object) -> bytes:
    """A small image as it is, and a large one upright and shrunk. Either is decoded, to check it."""
    image = decode(data, origin)
    scale = MAX_SHORT_SIDE / min(image.size)
    if scale >= 1:
        return data
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG" if max(image.size) <= _MAX_JPEG_SIDE else "PNG", quality=95, subsampling=0)
    return encoded.getvalue()
