"""Making sure that the processes of an embedded Ray end with the driver, however it ends."""

import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_MARK = "ORCHESTRATOR_EMBEDDED_RAY"


@contextmanager
def supervised() -> Iterator[dict[str, str]]:
    """Yield the variables to start Ray with. Whatever inherits them ends with the block, or the driver."""
    import ray

    # isort: split
    import psutil  # After Ray, which brings its own copy.

    mark = uuid.uuid4().hex
    watchdog = subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("watchdog.py"), str(os.getpid()), _MARK, mark],
        env={**os.environ, "PYTHONPATH": str(Path(psutil.__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        # Without SPT_NOENV, a process that sets its title overwrites the environment that others can see.
        yield {_MARK: mark, "SPT_NOENV": "1"}
    finally:
        with _uninterrupted():
            try:
                ray.shutdown()
            finally:
                watchdog.communicate(b"\n")


@contextmanager
def keeping_process_group() -> Iterator[None]:
    """On macOS, `ray.init` moves the driver out of the group that the terminal sends Ctrl-C to."""
    group = os.getpgrp()
    try:
        yield
    finally:
        if os.getpgrp() != group:
            with suppress(OSError):
                os.setpgid(0, group)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN) or signal.SIG_DFL)
        yield
