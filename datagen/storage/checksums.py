"""Checks local files against their checksums, once on each node for as long as their size and times stay."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.filesystems import copies_root

SETTLED_NS = 2 * 10**9
"""A younger file is not remembered: a coarse clock could give its next change the same time."""
_LEAST_REMEMBERED_BYTES = 2**18


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def first_mismatch(checksums: Mapping[Path, str]) -> Path | None:
    """The first of the files that lacks its SHA-256. A missing one is a FileNotFoundError."""
    found = {path: path.stat() for path in checksums}
    stamps = [(str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns, checksums[p]) for p, s in found.items()]
    is_settled = all(time.time_ns() - status.st_ctime_ns > SETTLED_NS for status in found.values())
    mark = None
    if is_settled and sum(status.st_size for status in found.values()) >= _LEAST_REMEMBERED_BYTES:
        with suppress(OSError, UserError):  # Without a mark the next check is only slower.
            if (mark := copies_root() / "verified" / content_key(stamps)).exists():
                return None
    for path, checksum in checksums.items():
        if file_checksum(path) != checksum:
            return path
    if mark:
        with suppress(OSError):
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
    return None
