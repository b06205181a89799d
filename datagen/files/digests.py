"""Content hashes of files, remembered by path, size and time of change."""

import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.checksums import SETTLED_NS, file_checksum
from datagen.storage.folder import Folder

MAX_IMAGE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Photo:
    path: str
    """Relative to the data set's folder, with forward slashes."""
    digest: str
    """A hash of the content."""
    size: int


def hash_photos(root: Path, paths: Iterable[str], memos: Path, batch: str) -> list[Photo]:
    """The files at `paths` under `root`. Each `batch` has its own memo, so one class is quick to look up."""
    memo = memos / f"{content_key(str(root.resolve()), batch)}.json"
    known: dict[str, object] = {}
    settled, photos = {}, []
    with suppress(OSError, ValueError, TypeError):
        known = Folder(memos).read_sealed(memo.name)
    for name in paths:
        path = root / name
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise UserError(f"{path} is not a file. Put the image there.")
            stamp = f"{status.st_size} {status.st_mtime_ns} {name}"
            digest = known.get(stamp)
            if not isinstance(digest, str):
                digest = file_checksum(path)[:32]
        except (OSError, ValueError) as error:
            raise unreadable(path, error) from error
        if time.time_ns() - status.st_mtime_ns > SETTLED_NS:
            settled[stamp] = digest
        photos.append(Photo(name, digest, status.st_size))
    if settled != known:
        with suppress(OSError, UserError):  # Without a memo the next run is only slower.
            Folder(memos).write_sealed(memo.name, settled)
    return photos


def stamp_of(path: Path) -> tuple[int, int] | None:
    """What changes when the file does. None if there is no such file."""
    return (path.stat().st_size, path.stat().st_ctime_ns) if path.is_file() else None


def read_image(path: Path) -> bytes:
    return read_at_most(path, MAX_IMAGE_BYTES, "Scale it down or remove it.")


def read_at_most(path: Path, limit: int, fix: str) -> bytes:
    """The file's bytes. One of more than `limit` is refused unread."""
    try:
        if path.stat().st_size > limit:
            raise UserError(f"{path} is larger than {limit >> 20} MB. {fix}")
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: Exception) -> UserError:
    reason = getattr(error, "strerror", None) or error
    return UserError(f"{path} cannot be read ({reason}). Restore it, or check its permissions.")
