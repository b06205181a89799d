"""What a reader knows about photographs on disk before any are chosen, and the bytes that it stores."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from PIL import Image

from datagen.common.errors import UserError
from datagen.files.digests import Photo, read_image
from datagen.files.greys import GreyScale
from datagen.files.images import decode, opened, with_8_bits
from datagen.photos.image_concepts import ImageConcepts
from datagen.protocol.source import Split

Pools = dict[Split, list[Photo]]
Origins = Mapping[str, tuple[tuple[str, str], ...]]
"""By path, the groups of a photograph, each as a column and its value, such as `("patient_id", "P17")`."""
MAX_SHORT_SIDE = 384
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
    origins: Origins = MappingProxyType({})
    group_columns: Sequence[str] = ()
    """The columns that gave `origins` because of their names. Empty where `data.columns.group` chose."""

    @property
    def is_benchmark(self) -> bool:
        """Whether others publish figures on its test set, which must therefore stay whole."""
        return self.published is not None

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
        scale = MAX_SHORT_SIDE / min(header.size)
    if scale >= 1:
        return with_8_bits(data, origin, greys)
    image = decode(data, origin, greys)
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG" if max(image.size) <= _MAX_JPEG_SIDE else "PNG", quality=95, subsampling=0)
    return encoded.getvalue()
