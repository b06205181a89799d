"""Unpacking tar and zip files that nobody vouches for: plain files and folders only, inside one folder."""

import lzma
import stat
import tarfile
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Self

from datagen.common.errors import UserError
from datagen.storage.filesystems import explaining_full_disk

MAX_BYTES = 20 * 2**30
"""The size of all members once unpacked."""
MAX_MEMBERS = 1_000_000
MAX_DEPTH = 64
"""Levels of folders."""
_MAX_HEADER_BYTES = 2**20
_BROKEN = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)


@dataclass
class _Gate:
    """Sees each member first. The libraries set no limits, and fix or let through what is refused here."""

    archive: Path
    bytes: int = 0
    members: int = 0

    def admit(self, name: str, size: int, is_plain: bool) -> str:
        """The member's path within the folder, or a `UserError`."""
        archive, fix = self.archive, "If you trust it, unpack it yourself and name the folder."
        self.members += 1
        self.bytes += size
        if self.members > MAX_MEMBERS:
            raise UserError(f"{archive} has more than {MAX_MEMBERS:,} members. {fix}")
        if self.bytes > MAX_BYTES:
            raise UserError(f"{archive} unpacks to more than {MAX_BYTES:,} bytes. {fix}")
        if not is_plain:
            raise UserError(f"{archive}: {name!r} is a link or a special file. {fix}")
        path = PureWindowsPath(name)  # It takes both kinds of slash, and knows drives.
        if path.anchor or ".." in path.parts:
            raise UserError(f"{archive}: {name!r} would lie outside the folder. Pack it with relative paths.")
        if len(path.parts) > MAX_DEPTH:
            raise UserError(f"{archive}: {name[:80]!r} lies more than {MAX_DEPTH} folders deep. Flatten it.")
        return path.as_posix() + ("/" if name.endswith(("/", "\\")) else "")


class _BoundedHeader(tarfile.TarInfo):
    """`tarfile` reads long names and extended headers into memory whole, whatever size they claim."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (header.size > _MAX_HEADER_BYTES and not header.isreg()):
            raise ValueError("a header has an impossible size")
        return header


def extract(archive: Path, target: Path) -> None:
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
                _unpack(archive, staged)
                staged.rename(target)
    except (*_BROKEN, RuntimeError) as error:  # The last is an encrypted zip, or an unknown compression.
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"{archive} cannot be unpacked into {target} ({reason}). "
            "Check that it is a complete tar or zip file without a password, and that the folder is writable."
        ) from error


def _unpack(archive: Path, folder: Path) -> None:
    gate = _Gate(archive)
    # By its start, since `is_zipfile` also takes a tar whose last member is a zip.
    with archive.open("rb") as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                is_plain = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
                info.filename = gate.admit(info.filename, info.file_size, is_plain)
                zipped.extract(info, folder)
        return
    with tarfile.open(archive, tarinfo=_BoundedHeader) as tar:
        # The `data` filter is only a second guard: it sets no limits, and Debian 12's Python 3.11.2 lacks it.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        for member in tar:
            is_plain = (member.isreg() or member.isdir()) and member.size >= 0
            # A sparse file's pieces are written in full, whatever size it states.
            pieces: list = list(member.sparse or ())
            size = max(member.size, sum(abs(length) for _, length in pieces))
            member.name = gate.admit(member.name, size, is_plain)
            tar.extract(member, folder, set_attrs=False)
