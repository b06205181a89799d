"""How well near copies are found, and what looking for them costs.

python -m benchmarks.copies FOLDER...

For each folder of images: the CPU time to inspect them all, and how many are joined to another. Then its first
1,000 each get a copy, which is resized, saved as a JPEG, or both.
"""

import hashlib
import io
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from datagen.files.digests import Photo
from datagen.files.images import decode
from datagen.files.inspection import Inspection
from datagen.files.listing import images_under
from datagen.storage.folder import Folder

_COPIED = 1000
_LEAST_SIDE = 24
_SCALES = (0.25, 0.5, 0.75, 1.5)
_QUALITIES = (50, 75, 90, 95)


def copy_of(data: bytes, rng: np.random.Generator) -> bytes:
    image, stream, kind = decode(data), io.BytesIO(), rng.choice(["resized", "JPEG", "both"])
    if kind != "JPEG":
        scale = max(rng.choice(_SCALES), _LEAST_SIDE / min(image.size))
        image = ImageOps.scale(image, scale, Image.Resampling(int(rng.integers(len(Image.Resampling)))))
    if kind == "resized":
        image.save(stream, "PNG", compress_level=1)
    else:
        image.save(stream, "JPEG", quality=int(rng.choice(_QUALITIES)))
    return stream.getvalue()


def inspected(images: list[bytes]) -> tuple[list[str], float]:
    """For each image, what stands for it and its copies; and the CPU seconds."""
    photos = [Photo(str(at), hashlib.sha256(data).hexdigest(), len(data)) for at, data in enumerate(images)]
    with TemporaryDirectory() as memos:
        started = time.process_time()
        originals = Inspection([photos], lambda photo: images[int(photo.path)], Folder(memos)).originals
        seconds = time.process_time() - started
    return [originals.get(photo.digest, photo.digest) for photo in photos], seconds


def joined_to_another(sets: list[str]) -> int:
    return sum(count for count in Counter(sets).values() if count > 1)


def main(folder: Path) -> None:
    images = list(dict.fromkeys(path.read_bytes() for path in sorted(images_under(folder))))
    sets, seconds = inspected(images)
    print(f"{folder.name}: {len(images):,} different files in {seconds:.1f} CPU seconds")
    print(f"  joined to another: {joined_to_another(sets):,}")
    rng, originals = np.random.default_rng(0), images[:: max(1, len(images) // _COPIED)][:_COPIED]
    sets, _ = inspected([*originals, *(copy_of(data, rng) for data in originals)])
    of_originals, of_copies = sets[: len(originals)], sets[len(originals) :]
    found = sum(own == other for own, other in zip(of_originals, of_copies, strict=True))
    print(
        f"  of {len(originals):,} with a copy each: {found:,} are joined to it, "
        f"and {joined_to_another(of_originals):,} to another image"
    )


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        main(Path(argument))
