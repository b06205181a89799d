"""CIFAR-100 in its Python layout: the pickles `train`, `test` and `meta`, read as plain data."""

import hashlib
import io
import pickle
import pickletools
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.files.digests import Photo, read_at_most
from datagen.files.greys import GreyScale
from datagen.files.listing import locate
from datagen.files.names import display_name, name_key
from datagen.photos.layout import Layout, Pools, Published
from datagen.protocol.source import Split

_PUBLISHED = Published("CIFAR-100", classes=100, train=50_000, test=10_000)
_FILES: tuple[Split, ...] = ("train", "test")
_SHAPE = (3, 32, 32)
_PNG_BYTES = 2_300
_EXPECTED = "CIFAR-100: the folder cifar-100-python, with the files train, test and meta"
_MEND = "Use the files of cifar-100-python.tar.gz."
MAX_BYTES = 2**30


class Cifar(Layout):
    """File names are not unique, so a photograph's path is its file and row, such as `train/17`."""

    def __init__(self, path: Path) -> None:
        needed = (*_FILES, "meta")
        self.root = locate(path, lambda folder: all((folder / name).is_file() for name in needed), _EXPECTED)
        self.classes, self.published = _class_names(self.root / "meta"), _PUBLISHED
        self.numbers = {name: number for number, name in enumerate(self.classes)}
        self.pixels: dict[str, np.ndarray] = {}
        self.labels: dict[Split, np.ndarray] = {}
        for split in _FILES:
            file = self.root / split
            status = file.stat()
            self.pixels[split], self.labels[split] = _read_batch(file, status.st_size, status.st_ctime_ns)
            if ((self.labels[split] < 0) | (self.labels[split] >= len(self.classes))).any():
                raise UserError(f"{file} has labels that {self.root / 'meta'} does not name. {_MEND}")

    def photos(self, index: int) -> Pools:
        pools: Pools = {split: [] for split in _FILES}
        for split, labels in self.labels.items():
            for row in np.flatnonzero(labels == index):
                digest = hashlib.sha256(self.pixels[split][row].tobytes()).hexdigest()
                pools[split].append(Photo(f"{split}/{row}", digest, _PNG_BYTES))
        return pools

    def encoded(self, photo: Photo) -> bytes:
        """In the plainest format there is."""
        return b"P6 32 32 255 " + self._pixels_of(photo).tobytes()

    def load(self, photo: Photo, greys: GreyScale | None = None) -> bytes:
        Image.fromarray(self._pixels_of(photo)).save(encoded := io.BytesIO(), "PNG")
        return encoded.getvalue()

    def _pixels_of(self, photo: Photo) -> np.ndarray:
        split, row = photo.path.split("/")
        return self.pixels[split][int(row)].reshape(_SHAPE).transpose(1, 2, 0)


def _class_names(path: Path) -> list[str]:
    listed = _read_pickle(path).get("fine_label_names")
    names = [display_name(_text(name)) for name in listed] if isinstance(listed, list | tuple) else []
    if not names or not all(names) or len(set(map(name_key, names))) < len(names):
        raise UserError(f"{path} needs a list of distinct class names under 'fine_label_names'. {_MEND}")
    return names


@lru_cache(maxsize=len(_FILES))
def _read_batch(path: Path, *stamp: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixels, uint8 [images, 3072], and labels. Kept for the process, until the file's `stamp` changes."""
    content = _read_pickle(path)
    pixels, labels = content.get("data"), content.get("fine_labels")
    if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[1:] != (3072,):
        raise UserError(f"{path} needs an array of 3,072 bytes an image under 'data'. {_MEND}")
    if isinstance(labels, list | tuple) and all(isinstance(label, int) for label in labels):
        labels = np.array(labels)
    if not isinstance(labels, np.ndarray) or labels.shape != (len(pixels),):
        raise UserError(f"{path} needs one whole number for each image under 'fine_labels'. {_MEND}")
    return pixels, labels


def _read_pickle(path: Path) -> dict[str, Any]:
    """The dictionary in a pickle from Python 2 or 3, with its keys as text. No code that it names is run."""
    data = read_at_most(path, MAX_BYTES, _MEND)
    try:
        # The unpickler allocates whatever lengths and memo positions the file claims, so check them first.
        for opcode, argument, _ in pickletools.genops(data):
            if opcode.name.endswith("PUT") and int(argument or 0) > len(data):
                raise ValueError("a memo position is out of range")
        content = _Unpickler(io.BytesIO(data), encoding="bytes").load()
        if not isinstance(content, dict):
            raise ValueError("it holds no dictionary")
        return {_text(key): item.array if isinstance(item, _Array) else item for key, item in content.items()}
    except Exception as error:  # A damaged pickle can raise nearly any type.
        raise UserError(f"{path} is not a pickle of plain data ({str(error)[:200]}). {_MEND}") from error


def _text(value: object) -> str:
    """Python 2's strings arrive as bytes."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


class _Dtype:
    """Stands in for NumPy's, whose `__setstate__` trusts its input."""

    def __init__(self, code: object, *flags: object) -> None:
        if not re.fullmatch(r"[iu][1248]", _text(code)):
            raise ValueError("an array holds something other than integers")
        self.dtype = np.dtype(_text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if _text(state[1]) == ">" else "<")


class _Array:
    array: np.ndarray | None = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, data = state[-4:]
        self.array = np.frombuffer(data, dtype.dtype).reshape(shape, order="F" if is_fortran else "C")


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str) -> _Array:
    array = _Array()
    array.__setstate__((shape, dtype, order == "F", data))
    return array


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": lambda: None,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype.dtype).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda string, _: string.encode("latin-1"),
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get(f"{module}.{name}".replace("numpy._core", "numpy.core"))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return lambda *arguments: stand_in(*arguments)  # A new object, as a pickle can set attributes on it.
