"""Ending a block that cannot look up from its work."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from datagen.common.errors import UserError


class _GaveUp(BaseException):
    """Leaves libraries and users' code, which may catch an `Exception`."""


@contextmanager
def interrupted_by(check: Callable[[], None], seconds: float, say: Callable[[str], None]) -> Iterator[None]:
    """Call `check` every so many seconds. Its `UserError` ends the block, or off the main thread is only said."""
    over, refusals = threading.Event(), []
    on_main = threading.current_thread() is threading.main_thread()

    def watch() -> None:
        try:
            while not over.wait(seconds):
                check()
        except UserError as refusal:
            refusals.append(refusal)
            if on_main:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)
            else:
                say(str(refusal))

    def give_up(*_: Any) -> None:
        if not over.is_set():
            raise _GaveUp

    watcher = threading.Thread(target=watch, daemon=True)
    with ExitStack() as stack:
        if on_main:
            before = signal.signal(signal.SIGUSR2, give_up) or signal.SIG_DFL
            stack.callback(signal.signal, signal.SIGUSR2, before)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(over.set)
        try:
            yield
        except _GaveUp:
            raise refusals[0] from None
