"""Unpacking tar and zip files that nobody vouches for: plain files and folders only, inside one folder."""

import lzma
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from datagen.errors import UserError
from datagen.storage.filesystems import explaining_full_disk

MAX_BYTES = 20 * 2**30
"""The size of all members once unpacked."""
MAX_MEMBERS = 1_000_000
MAX_DEPTH = 64
"""Levels of folders."""
_MAX_HEADER_BYTES = 2**20
_BROKEN = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,  # An encrypted zip, or an unknown compression.
)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    is_folder: bool
    is_plain: bool
    open: Callable[[], IO[bytes] | None]


class _BoundedHeader(tarfile.TarInfo):
    """`tarfile` reads long names and extended headers into memory whole, whatever size they claim."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size < 0 or (self.size > _MAX_HEADER_BYTES and not self.isreg()):
            raise ValueError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def extract(
    archive: Path, target: Path, *, max_bytes: int = MAX_BYTES, max_members: int = MAX_MEMBERS
) -> None:
    """Unpack `archive` as the folder `target`, which must be absent or empty.

    The folder appears whole or not at all. Permissions and owners are not restored. Raises `UserError` for
    a broken archive, a link or device, a path that leaves the folder, or an archive past the limits.
    """
    if not archive.is_file():
        raise UserError(f"{archive} is not a file. Check the path.")
    try:
        with explaining_full_disk(target):
            if target.exists() and any(target.iterdir()):
                raise UserError(f"{target} is not empty. Remove it, or unpack {archive} elsewhere.")
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".unpacking-") as scratch:
                staged = Path(scratch, "content")
                staged.mkdir()
                _unpack(archive, staged, max_bytes, max_members)
                staged.rename(target)
    except _BROKEN as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"{archive} cannot be unpacked into {target} ({reason}). "
            "Check that it is a complete tar or zip file without a password, and that the folder is writable."
        ) from error


def _unpack(archive: Path, folder: Path, max_bytes: int, max_members: int) -> None:
    total = 0
    mend = "If you trust it, unpack it yourself and name the folder."
    with _members(archive) as members:
        for count, member in enumerate(members, 1):
            total += member.size
            if count > max_members:
                raise UserError(f"{archive} has more than {max_members:,} members. {mend}")
            if total > max_bytes:
                raise UserError(f"{archive} unpacks to more than {max_bytes:,} bytes. {mend}")
            if not member.is_plain:
                raise UserError(f"{archive}: {member.name!r} is a link or a special file. {mend}")
            path = folder.joinpath(*_parts(archive, member.name))
            if member.is_folder:
                path.mkdir(parents=True, exist_ok=True)
            elif content := member.open():  # Both libraries stop reading at the member's stated size.
                with content:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)


def _parts(archive: Path, name: str) -> tuple[str, ...]:
    path = PureWindowsPath(name)  # It takes both kinds of slash, and knows drives.
    if path.anchor or ".." in path.parts:
        raise UserError(f"{archive}: {name!r} would lie outside the folder. Pack it with relative paths.")
    if len(path.parts) > MAX_DEPTH:
        raise UserError(f"{archive}: {name[:80]!r} lies more than {MAX_DEPTH} folders deep. Flatten it.")
    return path.parts


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[_Member]]:
    # By its start, since `is_zipfile` also takes a tar whose last member is a zip.
    with archive.open("rb") as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            yield (_zip_member(zipped, info) for info in zipped.infolist())
    else:
        with tarfile.open(archive, tarinfo=_BoundedHeader) as tar:
            yield (_tar_member(tar, info) for info in tar)


def _zip_member(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> _Member:
    is_plain = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
    is_folder = info.filename.endswith(("/", "\\"))
    return _Member(info.filename, info.file_size, is_folder, is_plain, partial(zipped.open, info))


def _tar_member(tar: tarfile.TarFile, info: tarfile.TarInfo) -> _Member:
    is_plain = (info.isreg() or info.isdir()) and info.size >= 0
    return _Member(info.name, info.size, info.isdir(), is_plain, partial(tar.extractfile, info))
