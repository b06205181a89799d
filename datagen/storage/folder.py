"""A folder on a local disk or on S3, with atomic writes."""

import errno
import json
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyarrow import fs

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.records import Json
from datagen.storage.filesystems import LOCAL, explaining_full_disk, local_copy, s3
from datagen.storage.filesystems import DiskFullError as DiskFullError

LOCK_NAME = ".lock"
TEMPORARY_PREFIX = ".writing-"
_S3 = "s3://"


class Folder:
    """A location that need not exist yet. It holds only its address, so it is cheap to make and to pickle.

    Every `name` is a path relative to the folder, with "/" between its parts.
    """

    def __init__(self, location: "str | Path | Folder") -> None:
        self.uri = _absolute(str(location))

    def __str__(self) -> str:
        return self.uri

    def __repr__(self) -> str:
        return f"Folder({self.uri!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folder) and other.uri == self.uri

    def __hash__(self) -> int:
        return hash(self.uri)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self._uri_of(name))

    @property
    def parent(self) -> "Folder":
        return Folder(self.uri.rpartition("/")[0])

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def is_local(self) -> bool:
        return not self.uri.startswith(_S3)

    @property
    def local_path(self) -> Path:
        """The folder as a `Path`; a ValueError on object storage."""
        if not self.is_local:
            raise ValueError(f"{self} is not on a local disk")
        return Path(self.uri)

    @property
    def filesystem(self) -> fs.FileSystem:
        """With `path()`, what a library that takes a `pyarrow.fs` file system needs."""
        return LOCAL if self.is_local else s3(self.path().partition("/")[0])

    def path(self, name: str = "") -> str:
        """The path of `name` within `filesystem`."""
        return self._uri_of(name).removeprefix(_S3)

    def read(self, name: str) -> bytes:
        """The file's bytes; a FileNotFoundError if there is none."""
        try:
            with self.filesystem.open_input_file(self.path(name)) as file:
                return file.read()
        except OSError as error:
            if isinstance(error, FileNotFoundError) or not self._info(name).is_file:
                raise self._missing(name) from None
            raise

    def write(self, name: str, data: bytes) -> None:
        """Create or replace a file, and its parents. A reader sees the old bytes or the new, never a part."""
        path = self.path(name)
        with explaining_full_disk(self._uri_of(name)):
            if not self.is_local:
                self._send(path, data)
                return
            parent = Path(path).parent
            parent.mkdir(parents=True, exist_ok=True)
            temporary = parent / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
            try:
                self._send(str(temporary), data)
                LOCAL.move(str(temporary), path)
            except BaseException:
                with suppress(OSError):
                    temporary.unlink()
                raise

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def write_json(self, name: str, value: object) -> None:
        """Write strict JSON: NaN and infinity are a ValueError."""
        self.write(name, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())

    def read_sealed(self, name: str) -> Json:
        """What `write_sealed` wrote; a ValueError if it has changed. One without a checksum passes."""
        content = self.read_json(name)
        if not isinstance(content, dict):
            raise ValueError("it holds no map")
        if content.pop("checksum", None) not in (None, content_key(content)):
            raise ValueError("it does not match its checksum")
        return content

    def write_sealed(self, name: str, content: Json) -> None:
        self.write_json(name, sealed(content))

    def exists(self, name: str = "") -> bool:
        return self._info(name).type != fs.FileType.NotFound

    def names(self) -> list[str]:
        """The sorted direct children, without the lock and unfinished writes; [] if the folder is missing."""
        return sorted({info.base_name for info in self._children()})

    def sizes(self) -> dict[str, int]:
        """The size of each file directly in the folder, from one listing."""
        return {info.base_name: info.size for info in self._children() if info.is_file}

    def delete(self, name: str = "") -> None:
        """Remove a file or a whole tree, if it is there. To empty a folder that is held, use `clear`."""
        path = self.path(name)
        with suppress(FileNotFoundError):
            if self.is_local and Path(path).is_symlink():
                Path(path).unlink()
            elif (kind := self._info(name).type) == fs.FileType.File:
                self.filesystem.delete_file(path)
            elif kind == fs.FileType.Directory and "/" not in path:
                self.filesystem.delete_dir_contents(path)  # A bucket itself is never removed.
            elif kind == fs.FileType.Directory:
                self.filesystem.delete_dir(path)

    def clear(self) -> None:
        """Remove everything in the folder except its lock."""
        for info in self._listing():
            if info.base_name != LOCK_NAME:
                self.delete(info.base_name)

    def remove_unfinished_writes(self) -> None:
        """What a killed writer left directly in the folder. Call it only while holding the folder."""
        for info in self._listing():
            if info.base_name.startswith(TEMPORARY_PREFIX):
                self.delete(info.base_name)

    def local_file(self, name: str) -> Path:
        """The file itself, or a copy of the object that is made once on each node."""
        if not self.is_local:
            return local_copy(self.filesystem, self.path(name))
        if not self._info(name).is_file:
            raise self._missing(name)
        return Path(self.path(name))

    def free_bytes(self) -> int | None:
        """The space left on the disk that holds, or will hold, the folder; None on object storage."""
        if not self.is_local:
            return None
        nearest = next(path for path in (self.local_path, *self.local_path.parents) if path.exists())
        return shutil.disk_usage(nearest).free

    def check_writable(self, flag: str) -> None:
        """Create the folder and try a write in it; a failure is a `UserError` that names `flag`."""
        probe = f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
        try:
            self.write(probe, b"probe")
            self.delete(probe)
        except DiskFullError as error:
            raise DiskFullError(
                f"Cannot write to {self}: the disk is full or its quota is used up. "
                f"Free some space, or give {flag} a folder on another disk."
            ) from error
        except OSError as error:
            if not self.is_local:
                raise UserError(
                    f"Cannot write to {self}: {error}. Check that the bucket exists and that "
                    "AWS_ENDPOINT_URL, AWS_REGION and your credentials are right, "
                    f"or give {flag} another location."
                ) from error
            if error.errno in (errno.EEXIST, errno.ENOTDIR):
                cause = "it is a file, or lies under one"
            else:
                cause = os.strerror(error.errno).lower() if error.errno else str(error)
            fix = f"Give {flag} a folder that you can write to."
            raise UserError(f"Cannot write to {self}: {cause}. {fix}") from error

    def _uri_of(self, name: str) -> str:
        parts = [part for part in str(name).split("/") if part not in ("", ".")]
        if ".." in parts:
            raise ValueError(f"{name!r} leads out of {self}")
        return "/".join([self.uri.rstrip("/"), *parts]) if parts else self.uri

    def _missing(self, name: str) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, "No such file", self._uri_of(name))

    def _info(self, name: str) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path(name))

    def _listing(self) -> list[fs.FileInfo]:
        try:
            found = self.filesystem.get_file_info(fs.FileSelector(self.path(), allow_not_found=True))
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [info for info in found if info.type != fs.FileType.NotFound]

    def _children(self) -> list[fs.FileInfo]:
        whole = (info for info in self._listing() if not info.base_name.startswith(TEMPORARY_PREFIX))
        return [info for info in whole if info.base_name != LOCK_NAME]

    def _send(self, path: str, data: bytes) -> None:
        with self.filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(data)


def write_file(path: Path, data: bytes, flag: str) -> None:
    """A file that a user named with `flag`."""
    if (path := path.expanduser()).is_dir():
        raise UserError(f"{path} is a folder. Give {flag} the name of a file.")
    Folder(path.parent).check_writable(flag)
    Folder(path.parent).write(path.name, data)


def sealed(content: Json) -> Json:
    """`content` with the checksum of what a reader of its JSON will see."""
    return {**content, "checksum": content_key(json.loads(json.dumps(content)))}


def _absolute(location: str) -> str:
    scheme, separator, rest = location.partition("://")
    if not separator and location.startswith("s3:/"):  # What `Path` makes of an s3:// address.
        scheme, separator, rest = location.partition(":/")
    if separator and scheme.lower() == "s3":
        if not (parts := [part for part in rest.split("/") if part]):
            raise UserError(f"{location!r} names no bucket. Write it as s3://BUCKET/FOLDER.")
        return _S3 + "/".join(parts)
    if separator and scheme.lower() == "file":
        location = unquote(rest)
    elif separator and "/" not in scheme:
        raise UserError(f"Cannot store anything at {location!r}. Give a local folder or s3://BUCKET/FOLDER.")
    if not location:
        raise UserError("A folder's name is empty. Give a local folder or s3://BUCKET/FOLDER.")
    return os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111 (links stay unresolved)
