"""CIFAR-100 in its Python layout: the pickles `train`, `test` and `meta`."""

import hashlib
import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from datagen.errors import UserError
from datagen.files.digests import Photo
from datagen.files.names import display_name, name_key
from datagen.photos.layout import Catalogue, Layout, Pools, Published
from datagen.photos.listing import locate
from datagen.photos.safe_pickle import read_pickle, text
from datagen.source import Split

_PUBLISHED = Published("CIFAR-100", classes=100, train=50_000, test=10_000)
_FILES: tuple[Split, ...] = ("train", "test")
_SHAPE = (3, 32, 32)
_PNG_BYTES = 2_300
_MEND = "Use the files of cifar-100-python.tar.gz."


@dataclass(frozen=True)
class _Batch:
    pixels: np.ndarray
    """uint8 [images, 3072]"""
    labels: np.ndarray


class Cifar(Layout):
    """File names are not unique, so a photograph's path is its file and row, such as `train/17`."""

    def __init__(self, path: Path) -> None:
        self.root = locate(
            path,
            lambda folder: all((folder / name).is_file() for name in (*_FILES, "meta")),
            "CIFAR-100: the folder cifar-100-python, with the files train, test and meta",
        )
        self.catalogue = Catalogue(_class_names(self.root / "meta"), _PUBLISHED)
        self.batches: dict[str, _Batch] = {}
        for split in _FILES:
            file = self.root / split
            status = file.stat()
            batch = self.batches[split] = _read_batch(file, status.st_size, status.st_ctime_ns)
            if ((batch.labels < 0) | (batch.labels >= len(self.catalogue.classes))).any():
                raise UserError(f"{file} has labels that {self.root / 'meta'} does not name. {_MEND}")

    def photos(self, index: int) -> Pools:
        pools: Pools = {}
        for split in _FILES:
            batch = self.batches[split]
            pools[split] = [
                Photo(f"{split}/{row}", hashlib.sha256(batch.pixels[row].tobytes()).hexdigest(), _PNG_BYTES)
                for row in np.flatnonzero(batch.labels == index)
            ]
        return pools

    def load(self, photo: Photo) -> bytes:
        split, row = photo.path.split("/")
        encoded = io.BytesIO()
        pixels = self.batches[split].pixels[int(row)].reshape(_SHAPE).transpose(1, 2, 0)
        Image.fromarray(pixels).save(encoded, "PNG")
        return encoded.getvalue()


def _class_names(path: Path) -> list[str]:
    listed = read_pickle(path).get("fine_label_names")
    names = [display_name(text(name)) for name in listed] if isinstance(listed, list | tuple) else []
    if not names or not all(names) or len(set(map(name_key, names))) < len(names):
        raise UserError(f"{path} needs a list of distinct class names under 'fine_label_names'. {_MEND}")
    return names


@lru_cache(maxsize=len(_FILES))
def _read_batch(path: Path, *stamp: int) -> _Batch:
    """Kept for the process, until the file's `stamp` changes."""
    content = read_pickle(path)
    pixels, labels = content.get("data"), content.get("fine_labels")
    if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[1:] != (3072,):
        raise UserError(f"{path} needs an array of 3,072 bytes an image under 'data'. {_MEND}")
    if isinstance(labels, list | tuple) and all(isinstance(label, int) for label in labels):
        labels = np.array(labels)
    if not isinstance(labels, np.ndarray) or labels.shape != (len(pixels),):
        raise UserError(f"{path} needs one whole number for each image under 'fine_labels'. {_MEND}")
    return _Batch(pixels, labels)
