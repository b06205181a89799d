"""Copies of stored objects on this node's disk, for readers that need a real file to memory-map."""

import fcntl
import os
import shutil
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from datagen.errors import UserError
from datagen.keys import content_key
from datagen.storage.filesystems import explaining_full_disk

_CHUNK_BYTES = 16 << 20


def copies_root() -> Path:
    """A private folder under TMPDIR, else under /var/tmp: /tmp is often held in memory."""
    root = Path(os.environ.get("TMPDIR") or "/var/tmp") / f"concept-orchestrator-{os.getuid()}"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if root.lstat().st_uid != os.getuid():
        raise UserError(f"{root} belongs to another user. Set TMPDIR to a folder of your own.")
    return root


def local_copy(filesystem: fs.FileSystem, path: str) -> Path:
    """The copy of the object's current version. One process downloads it while the others wait."""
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
