"""A heartbeat lease, for storage that has neither locks nor renames.

A contender writes a claim under a name of its own and then lists the claims. It wins only if it is alone,
so of two contenders at least one withdraws. The winner keeps rewriting its claim with a rising count. A claim
is dead when an observer has seen it unchanged for a whole term: no two machines' clocks are ever compared.
"""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from datagen.storage.filesystems import DiskFullError
from datagen.storage.folder import Folder

HEARTBEAT_SECONDS = 1.0
TERM_SECONDS = 15.0


@contextmanager
def leased(
    claims: Folder, *, on_alive: Callable[[], None], on_silent: Callable[[], None]
) -> Iterator[threading.Event]:
    """Hold the lease, and yield an event that is set if another process takes it over.

    While waiting, `on_alive` is called at each heartbeat of the holder (it may raise, to give up), and
    `on_silent` when one is overdue.
    """
    mine = uuid.uuid4().hex
    while True:
        for _ in _heartbeats(claims, on_silent, on_dead=claims.delete):
            on_alive()
        claims.write(mine, b"0")
        if list(claims.sizes()) == [mine]:
            break
        claims.delete(mine)
        time.sleep(random.SystemRandom().uniform(0, HEARTBEAT_SECONDS))

    stop, lost = threading.Event(), threading.Event()
    heart = threading.Thread(target=_beat, args=(claims, mine, stop, lost), name="lease", daemon=True)
    heart.start()
    try:
        yield lost
    finally:
        stop.set()
        heart.join()
        with suppress(OSError):  # A claim that stays behind runs out by itself.
            if not claims.exists(mine):
                lost.set()
            claims.delete(mine)


def is_alive(claims: Folder) -> bool:
    """Whether any claim shows a heartbeat. It only reads."""
    return any(_heartbeats(claims, on_silent=lambda: None, on_dead=lambda name: None))


def _heartbeats(
    claims: Folder, on_silent: Callable[[], None], on_dead: Callable[[str], None]
) -> Iterator[str]:
    """Yield a claim's name at each of its heartbeats, until every claim is gone or dead."""
    seen: dict[str, tuple[bytes, float]] = {}
    while True:
        undecided = False
        for name in claims.sizes():
            asked = time.monotonic()
            try:
                count = claims.read(name)
            except FileNotFoundError:
                continue
            last, since = seen.setdefault(name, (count, time.monotonic()))
            if count != last:
                seen[name] = (count, time.monotonic())
                yield name
            elif asked - since >= TERM_SECONDS:
                on_dead(name)
                continue
            elif asked - since >= 2 * HEARTBEAT_SECONDS:
                on_silent()
            undecided = True
        if not undecided:
            return
        time.sleep(HEARTBEAT_SECONDS / 4)


def _beat(claims: Folder, mine: str, stop: threading.Event, lost: threading.Event) -> None:
    for count in itertools.count(1):
        if stop.wait(HEARTBEAT_SECONDS):
            return
        with suppress(OSError, DiskFullError):  # The term outlasts a few missed beats.
            if not claims.exists(mine):
                lost.set()
                return
            claims.write(mine, str(count).encode())
