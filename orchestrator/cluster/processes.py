"""Making sure that the processes of an embedded Ray end with it."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import ray

# isort: split
import psutil  # After Ray, which brings its own copy.


@contextmanager
def adopting(stack: ExitStack) -> Iterator[None]:
    """When `stack` closes, shut Ray down and end what was started in this block, even if the block failed."""
    services: list[psutil.Process] = []
    stack.callback(_stop, services)
    earlier, group = set(psutil.Process().children()), os.getpgrp()
    try:
        yield
    finally:
        services += set(psutil.Process().children()) - earlier
        if os.getpgrp() != group:  # On macOS Ray leaves the group that the terminal sends Ctrl-C to.
            with suppress(OSError):
                os.setpgid(0, group)


def _stop(services: list[psutil.Process]) -> None:
    """End the services and all that they started. Ray's own shutdown leaves agents and workers to follow."""
    with _uninterrupted():
        family = _with_descendants(services)
        try:
            ray.shutdown()
        finally:
            family = _with_descendants(family)
            for process in family:
                with suppress(psutil.Error):
                    process.kill()
            deadline = time.monotonic() + 10
            while any(map(_is_alive, family)) and time.monotonic() < deadline:
                time.sleep(0.02)


def _with_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    family = set(processes)
    for process in processes:
        with suppress(psutil.Error):
            family.update(process.children(recursive=True))
    return list(family)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@contextmanager
def _uninterrupted() -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN) or signal.SIG_DFL)
        yield
