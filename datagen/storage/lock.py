"""One writer at a time in a folder: `flock` on a local disk, a lease on object storage."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from datagen.common.errors import UserError
from datagen.storage import lease
from datagen.storage.filesystems import explaining_full_disk
from datagen.storage.folder import LOCK_NAME, Folder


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
        with _flock(folder, in_use):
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
    # filelock can only ask by taking the lock. A shared one is told from a holder's, and creates no file.
    try:
        with (folder.local_path / LOCK_NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing would leave it to a child that was forked just now.
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


@contextmanager
def _flock(folder: Folder, in_use: Callable[[], None]) -> Iterator[None]:
    path = folder.local_path / LOCK_NAME
    lock = FileLock(path, fallback_to_soft=False)  # The soft lock goes by process id.
    with explaining_full_disk(path):
        while not lock.is_locked:  # Each try makes the folder anew; a blocking one fails if it is removed.
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if is_held(folder):  # Otherwise only another `is_held` was in the way.
                    in_use()
                    time.sleep(0.05)
    locked_file = path.stat()
    try:
        yield
    finally:
        with suppress(OSError):
            # A forked child does not have the lock, and a folder that was made anew has another's.
            if lock.is_locked and os.path.samestat(path.stat(), locked_file):
                path.unlink()
        lock.release()
