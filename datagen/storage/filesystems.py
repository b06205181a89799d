"""The `pyarrow.fs` file system behind a location, copies of its objects, and what its failures mean."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from datagen.common.errors import UserError
from datagen.common.keys import content_key

LOCAL = fs.LocalFileSystem()
_FULL_ON_S3 = ("quotaexceeded", "quota exceeded", "storagefull", "insufficientstorage", "http status 507")
_CHUNK_BYTES = 16 << 20


class DiskFullError(UserError):
    """A write failed for lack of space or quota. It left no partial file."""


def s3(bucket: str) -> fs.S3FileSystem:
    """This process's client for `bucket`, set up from the usual AWS_* variables."""
    env = os.environ
    endpoint = env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL")
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION")
    return _client(bucket, endpoint, region, (os.getpid(), env.get("AWS_ACCESS_KEY_ID")))


@cache
def _client(bucket: str, endpoint: str | None, region: str | None, _owner: object) -> fs.S3FileSystem:
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    # A delayed open sends a small object in one request in place of a multipart upload's three.
    return fs.S3FileSystem(
        endpoint_override=endpoint or None, region=region, connect_timeout=10, allow_delayed_open=True
    )


@contextmanager
def explaining_full_disk(target: object) -> Iterator[None]:
    """Turn "no space" and "quota exceeded" while writing `target` into a `DiskFullError`."""
    try:
        yield
    except OSError as error:
        text = str(error).lower()
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or any(sign in text for sign in _FULL_ON_S3):
            raise DiskFullError(
                f"Cannot write {target}: the disk is full or its quota is used up. Finished work is intact. "
                "Free some space, or choose a folder on another disk, and run the same command again."
            ) from error
        raise


def copies_root() -> Path:
    """A private folder under TMPDIR, else under /var/tmp: /tmp is often held in memory."""
    root = Path(os.environ.get("TMPDIR") or "/var/tmp") / f"concept-orchestrator-{os.getuid()}"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if root.lstat().st_uid != os.getuid():
        raise UserError(f"{root} belongs to another user. Set TMPDIR to a folder of your own.")
    return root


def local_copy(filesystem: fs.FileSystem, path: str) -> Path:
    """This node's copy of the object's current version. One process downloads it while the others wait."""
    with explaining_full_disk(f"a local copy of s3://{path} (TMPDIR sets where it goes)"):
        home = copies_root() / content_key(path)
        while True:
            with filesystem.open_input_file(path) as source:
                version = _version(source)
                copy = home / f"{version}-{path.rpartition('/')[2]}"
                if copy.exists():
                    return copy
                home.mkdir(exist_ok=True)
                with (home / ".lock").open("w") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    if copy.exists():
                        return copy
                    partial = home / ".partial"
                    try:
                        with partial.open("wb") as target:
                            shutil.copyfileobj(source, target, _CHUNK_BYTES)
                        with filesystem.open_input_file(path) as again:
                            if _version(again) != version:
                                continue
                        for older in home.glob("[!.]*"):
                            older.unlink()
                        return partial.replace(copy)
                    finally:
                        partial.unlink(missing_ok=True)


def _version(source: pa.NativeFile) -> str:
    headers = source.metadata()
    return content_key(source.size(), str(headers.get("ETag")), str(headers.get("Last-Modified")))
