"""CIFAR-100 and CIFAR-10 in their Python layouts, whose pickles are read as plain data."""

import hashlib
import io
import pickle
import pickletools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.files.digests import Photo, read_at_most, stamp_of
from datagen.files.greys import GreyScale
from datagen.files.listing import locate, subfolders
from datagen.files.names import display_name, name_key
from datagen.manifest.class_names import ClassNames
from datagen.manifest.stores import Store
from datagen.manifest.table import Manifest, Published, Row
from datagen.protocol.source import Split

_SHAPE = (3, 32, 32)
_PNG_BYTES = 2_300
_MEND = "Use the files of the official archive."
MAX_BYTES = 2**30


@dataclass(frozen=True)
class Edition:
    published: Published
    folder: str
    batches: dict[str, Split]
    meta: str
    labels: str
    """The key of a batch's labels."""
    names: str

    def is_in(self, folder: Path) -> bool:
        return all((folder / name).is_file() for name in (*self.batches, self.meta))

    def is_near(self, path: Path) -> bool:
        return any(map(self.is_in, [path, *subfolders(path)]))


CIFAR100 = Edition(
    Published("CIFAR-100", classes=100, train=50_000, test=10_000),
    "cifar-100-python",
    {"train": "train", "test": "test"},
    "meta",
    "fine_labels",
    "fine_label_names",
)
CIFAR10 = Edition(
    Published("CIFAR-10", classes=10, train=50_000, test=10_000),
    "cifar-10-batches-py",
    {**{f"data_batch_{number}": "train" for number in range(1, 6)}, "test_batch": "test"},
    "batches.meta",
    "labels",
    "label_names",
)


class _Batches(Store):
    """File names are not unique, so a photograph goes by its file and row, such as `train/17`."""

    def __init__(self, root: Path, edition: Edition) -> None:
        self.root, self._key = root, edition.labels
        self._files = {batch: (root / batch, stamp_of(root / batch)) for batch in edition.batches}

    def read(self, batch: str) -> tuple[np.ndarray, np.ndarray]:
        return _read_batch(*self._files[batch], self._key)

    def photos(self, files: Sequence[str], memos: Path, batch: str) -> list[Photo]:
        return [
            Photo(file, hashlib.sha256(self._row(file).tobytes()).hexdigest(), _PNG_BYTES) for file in files
        ]

    def encoded(self, photo: Photo) -> bytes:
        """In the plainest format there is."""
        return b"P6 32 32 255 " + self._pixels_of(photo).tobytes()

    def load(self, photo: Photo, greys: GreyScale | None = None) -> bytes:
        Image.fromarray(self._pixels_of(photo)).save(encoded := io.BytesIO(), "PNG")
        return encoded.getvalue()

    def _row(self, file: str) -> np.ndarray:
        batch, row = file.split("/")
        return self.read(batch)[0][int(row)]

    def _pixels_of(self, photo: Photo) -> np.ndarray:
        return self._row(photo.path).reshape(_SHAPE).transpose(1, 2, 0)


def read_cifar(path: Path, edition: Edition) -> Manifest:
    files = ", ".join([*edition.batches, edition.meta])
    expected = f"{edition.published.title}: the folder {edition.folder}, with the files {files}"
    store = _Batches(root := locate(path, edition.is_in, expected), edition)
    names, rows = _class_names(root / edition.meta, edition.names), []
    for batch, split in edition.batches.items():
        labels = store.read(batch)[1]
        if ((labels < 0) | (labels >= len(names))).any():
            raise UserError(f"{root / batch} has labels that {root / edition.meta} does not name. {_MEND}")
        rows += [Row(f"{batch}/{row}", label, split) for row, label in enumerate(labels.tolist())]
    classes = ClassNames(names, names, numbers={name: number for number, name in enumerate(names)})
    return Manifest(store, classes, rows, published=edition.published, is_benchmark=True)


def _class_names(path: Path, key: str) -> list[str]:
    listed = _read_pickle(path).get(key)
    names = [display_name(_text(name)) for name in listed] if isinstance(listed, list | tuple) else []
    if not names or not all(names) or len(set(map(name_key, names))) < len(names):
        raise UserError(f"{path} needs a list of distinct class names under {key!r}. {_MEND}")
    return names


@lru_cache(maxsize=len(CIFAR10.batches))
def _read_batch(path: Path, stamp: object, key: str) -> tuple[np.ndarray, np.ndarray]:
    """Pixels, uint8 [images, 3072], and labels. Kept for the process, until the file's `stamp` changes."""
    content = _read_pickle(path)
    pixels, labels = content.get("data"), content.get(key)
    if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[1:] != (3072,):
        raise UserError(f"{path} needs an array of 3,072 bytes an image under 'data'. {_MEND}")
    if isinstance(labels, list | tuple) and all(isinstance(label, int) for label in labels):
        labels = np.array(labels)
    if not isinstance(labels, np.ndarray) or labels.shape != (len(pixels),):
        raise UserError(f"{path} needs one whole number for each image under {key!r}. {_MEND}")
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
