"""Rows of cached features, read from disk on demand so that memory does not grow with the data set."""

import mmap
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from datagen.common.errors import UserError
from datagen.features.cache import shard_result
from datagen.features.objects.spec import FRAME, UNITS
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.result import DamagedResultError

_OPEN_FILES = 96  # macOS allows a process 256.


@dataclass(frozen=True)
class _Layout:
    """Where the rows lie in one `.npy` file."""

    path: str
    start: int
    variants: int
    rows: int
    shape: tuple[int, ...]
    dtype: np.dtype


class FeatureReader:
    """Reads the shards that it was given, and refuses any other sample id.

    It copies rows out of the operating system's page cache. A memory map would do the same, but every page
    touched would count against the process, and Ray ends workers by that count.
    """

    def __init__(self, folder: Folder, shards: Sequence[Shard]) -> None:
        self._folder = folder
        self._shards = sorted(shards, key=lambda shard: shard.first_id)
        self._first_ids = np.array([shard.first_id for shard in self._shards], np.int64)
        self._ends = self._first_ids + np.array([shard.rows for shard in self._shards], np.int64)
        self._layouts: dict[tuple[str, int], _Layout] = {}
        self._open: OrderedDict[str, int] = OrderedDict()
        weakref.finalize(self, _close_all, self._open)

    def read(self, kind: str, ids: np.ndarray, out: np.ndarray, variants: np.ndarray | None = None) -> None:
        """Fill `out` [n, ...] with the features of `ids`. `variants` picks a variant each, modulo their number."""
        shards = np.searchsorted(self._first_ids, ids, side="right") - 1
        outside = np.searchsorted(self._ends, ids, side="right") != shards
        if outside.any():
            raise LookupError(f"sample {ids[outside][0]} is not part of the data that this run was given")
        if self._is_implied(kind):
            out[:] = UNITS
            return
        rows = ids - self._first_ids[shards]
        form = out.dtype, out.shape[1:]
        chosen = [0] * len(ids) if variants is None else variants.tolist()
        for target, shard, row, variant in zip(out, shards.tolist(), rows.tolist(), chosen, strict=True):
            file = self._layouts.get((kind, shard)) or self._locate(kind, shard)
            if (file.dtype, file.shape) != form:
                held = f"{file.dtype} {file.shape}"
                raise ValueError(f"{file.path} holds rows of {held}, not {form[0]} {form[1]}")
            offset = file.start + (variant % file.variants * file.rows + row) * target.nbytes
            if os.preadv(self._descriptor(file.path), [target], offset) != target.nbytes:
                raise DamagedResultError(f"{file.path} is cut short. Run again with --redo features.")

    def prefetch(self, kinds: Sequence[str], ids: np.ndarray) -> threading.Thread:
        """In the background, copy the files of `ids` from object storage, and have the system read them ahead."""
        shards = np.unique(np.searchsorted(self._first_ids, ids, side="right") - 1)

        def fetch() -> None:
            with suppress(OSError, UserError):  # `read` meets the same fault, and reports it.
                for shard, kind in product(shards, (each for each in kinds if not self._is_implied(each))):
                    path = shard_result(self._folder, self._shards[shard]).local_file(f"{kind}.npy")
                    with (
                        path.open("rb") as file,
                        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pages,
                    ):
                        pages.madvise(mmap.MADV_WILLNEED)

        (thread := threading.Thread(target=fetch, daemon=True)).start()
        return thread

    def variants(self, kind: str) -> int:
        """How many variants each image has."""
        return 1 if self._is_implied(kind) else self._locate(kind, 0).variants

    def _is_implied(self, kind: str) -> bool:
        """The objects of images that are all known to be square are stored without their frames."""
        return kind == FRAME and not self._has_frames

    @cached_property
    def _has_frames(self) -> bool:
        return f"{FRAME}.npy" in shard_result(self._folder, self._shards[0]).files()

    def _locate(self, kind: str, shard: int) -> _Layout:
        path = shard_result(self._folder, self._shards[shard]).local_file(f"{kind}.npy")
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            start = file.tell()
        self._layouts[kind, shard] = _Layout(str(path), start, shape[0], shape[1], shape[2:], dtype)
        return self._layouts[kind, shard]

    def _descriptor(self, path: str) -> int:
        if path in self._open:
            self._open.move_to_end(path)
        else:
            if len(self._open) == _OPEN_FILES:
                os.close(self._open.popitem(last=False)[1])
            self._open[path] = os.open(path, os.O_RDONLY)
        return self._open[path]


def _close_all(descriptors: dict[str, int]) -> None:
    for descriptor in descriptors.values():
        os.close(descriptor)
