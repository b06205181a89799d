"""One image file to the bytes that are stored."""

import io
from pathlib import Path

from PIL import Image

from datagen.errors import UserError
from datagen.files.digests import read_at_most
from datagen.files.images import decode

MAX_SHORT_SIDE = 384
MAX_FILE_BYTES = 512 * 2**20
SHRUNK_BYTES = 120_000
"""The rough size of a shrunk photograph."""
_MAX_JPEG_SIDE = 65_500


def load_image(path: Path) -> bytes:
    """A small image as it is, and a large one upright and shrunk. Either is decoded, to check it."""
    data = read_at_most(path, MAX_FILE_BYTES, "Scale it down or remove it.")
    try:
        image = decode(data)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    scale = MAX_SHORT_SIDE / min(image.size)
    if scale >= 1:
        return data
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG" if max(image.size) <= _MAX_JPEG_SIDE else "PNG", quality=95, subsampling=0)
    return encoded.getvalue()
