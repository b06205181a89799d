"""One writer at a time in a folder: `flock` on a local disk, a lease on object storage."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from datagen.errors import UserError
from datagen.storage import lease
from datagen.storage.filesystems import explaining_full_disk
from datagen.storage.folder import LOCK_NAME, Folder

_descriptors: set[int] = set()


class InUseError(UserError):
    """Another process holds the folder."""


@contextmanager
def hold(folder: Folder, *, wait: bool, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Hold `folder`, creating it if need be. It is not re-entrant.

    While another process holds it, block if `wait`, and raise `InUseError` otherwise. `on_wait` is called
    once, before any waiting. On object storage a killed holder's lease is waited out in both cases.
    """
    announced = False

    def waiting() -> None:
        nonlocal announced
        if on_wait and not announced:
            announced = True
            on_wait()

    def in_use() -> None:
        if not wait:
            raise InUseError(
                f"{folder} is in use by another process. Wait for it to finish, or choose another folder."
            )
        waiting()

    if folder.is_local:
        with _flock(folder.local_path / LOCK_NAME, in_use):
            yield
        return
    with lease.leased(folder / LOCK_NAME, on_alive=in_use, on_silent=waiting) as lost:
        yield
    if lost.is_set():
        raise InUseError(
            f"Another process took {folder} over while this one was paused or cut off from the storage. "
            "When it has finished, run the same command again."
        )


def is_held(folder: Folder) -> bool:
    """Whether a live process holds `folder`. It changes nothing, and never makes a `hold` fail.

    On object storage the answer takes up to a heartbeat, or the lease's whole term if its holder was killed.
    """
    if not folder.is_local:
        return lease.is_alive(folder / LOCK_NAME)
    try:
        with _opened(folder.local_path / LOCK_NAME, os.O_RDONLY) as descriptor:
            return not _try_lock(descriptor, fcntl.LOCK_SH)
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextmanager
def _flock(path: Path, in_use: Callable[[], None]) -> Iterator[None]:
    while True:
        with explaining_full_disk(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with _opened(path, os.O_RDWR | os.O_CREAT) as descriptor:
            if not _try_lock(descriptor, fcntl.LOCK_EX):
                if _try_lock(descriptor, fcntl.LOCK_SH):  # Only `is_held` was in the way.
                    fcntl.flock(descriptor, fcntl.LOCK_UN)
                    time.sleep(0.001)
                    continue
                in_use()
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            # A holder removes the file as it leaves, and a lock on a removed file excludes nobody.
            if not _is_at(path, descriptor):
                continue
            try:
                yield
            finally:
                if descriptor in _descriptors and _is_at(path, descriptor):
                    with suppress(OSError):
                        path.unlink()
            return


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    with explaining_full_disk(path):
        descriptor = os.open(path, flags, 0o666)
    _descriptors.add(descriptor)
    try:
        yield descriptor
    finally:
        if descriptor in _descriptors:
            _descriptors.remove(descriptor)
            os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def _close_in_child() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent's death."""
    while _descriptors:
        os.close(_descriptors.pop())


os.register_at_fork(after_in_child=_close_in_child)
