"""Reading a pickle of plain data and integer arrays, without running any code that it names."""

import io
import pickle
import pickletools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from datagen.errors import UserError
from datagen.files.digests import read_at_most

MAX_BYTES = 2**30
_MEND = "Use the files of the data set's official Python version."


def read_pickle(path: Path) -> dict[str, Any]:
    """The dictionary in a pickle from Python 2 or 3, with its keys as text."""
    data = read_at_most(path, MAX_BYTES, _MEND)
    try:
        # The unpickler allocates whatever lengths and memo positions the file claims, so check them first.
        for opcode, argument, _ in pickletools.genops(data):
            if opcode.name.endswith("PUT") and int(argument or 0) > len(data):
                raise ValueError("a memo position is out of range")
        content = _Unpickler(io.BytesIO(data), encoding="bytes").load()
        if not isinstance(content, dict):
            raise ValueError("it holds no dictionary")
        return {text(key): item.array if isinstance(item, _Array) else item for key, item in content.items()}
    except Exception as error:  # A damaged pickle can raise nearly any type.
        raise UserError(f"{path} is not a pickle of plain data ({str(error)[:200]}). {_MEND}") from error


def text(value: object) -> str:
    """Python 2's strings arrive as bytes."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


class _Dtype:
    """Stands in for NumPy's, whose `__setstate__` trusts its input."""

    def __init__(self, code: object, *flags: object) -> None:
        if not re.fullmatch(r"[iu][1248]", text(code)):
            raise ValueError("an array holds something other than integers")
        self.dtype = np.dtype(text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if text(state[1]) == ">" else "<")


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
