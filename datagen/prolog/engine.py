"""Runs SWI-Prolog in a child process, under a deadline that no rule can reach."""

import atexit
import json
import os
import re
import selectors
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from datagen.common.errors import UserError

START_SECONDS = 60.0

_INSTALL = (
    "Install it with `sudo apt-get install swi-prolog-nox` (Debian, Ubuntu), `brew install swi-prolog` "
    "(macOS) or `conda install -c conda-forge swi-prolog`."
)


class NoAnswerError(Exception):
    """Prolog ran past its deadline or died."""


def find_swipl() -> Path:
    """The `swipl` program: on the PATH, beside Python, or in the environment's `swipl/bin`."""
    for folders in (None, str(Path(sys.executable).parent), str(Path(sys.prefix, "swipl", "bin"))):
        if found := shutil.which("swipl", path=folders):
            return Path(found)
    raise UserError(f"SWI-Prolog is not installed, and it decides KANDY's labels. {_INSTALL}")


def quote(text: str) -> str:
    """`text` as a Prolog string."""
    return '"' + re.sub(r'[^ -~]|["\\]', lambda match: f"\\x{ord(match[0]):x}\\", text) + '"'


class _Child:
    """One `worker` process with `judge.pl` and `reading.pl` loaded."""

    def __init__(self) -> None:
        swipl = find_swipl()
        # pyswip finds the shared library by asking the first `swipl` on the PATH.
        path = os.pathsep.join([str(swipl.parent), os.environ.get("PATH", os.defpath)])
        here = Path(__file__).parent
        self.parent = os.getpid()
        with tempfile.TemporaryFile() as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", str(here / "worker.py"), str(self.parent)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env={**os.environ, "PATH": path},
            )
            # The text goes in as a string, so the package may lie under any path in any locale.
            try:
                for name in ("judge", "reading"):
                    source = quote((here / f"{name}.pl").read_text(encoding="utf-8"))
                    load = (
                        f"\\+ \\+ (open_string({source}, S), load_files({name}, [stream(S)])), Reply = ready"
                    )
                    self.ask(load, START_SECONDS)
            except NoAnswerError:
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2] or "no answer"
                raise UserError(f"pyswip cannot start SWI-Prolog at {swipl} ({cause}). {_INSTALL}") from None

    def ask(self, goal: str, seconds: float) -> str:
        """Any failure, Ctrl-C included, ends the process: a late reply must not answer the next goal."""
        assert self.process.stdin and self.process.stdout
        deadline = time.monotonic() + seconds
        reply = b""
        try:
            request = memoryview(json.dumps(goal).encode() + b"\n")
            while request:
                request = request[self.process.stdin.write(request) :]
            with selectors.DefaultSelector() as selector:
                selector.register(self.process.stdout, selectors.EVENT_READ)
                while not reply.endswith(b"\n"):
                    if not selector.select(deadline - time.monotonic()):
                        raise NoAnswerError(f"gave no answer in {seconds:g} seconds")
                    if not (chunk := self.process.stdout.read(1 << 16)):
                        raise BrokenPipeError
                    reply += chunk
        except BaseException as error:
            self.close()
            if isinstance(error, BrokenPipeError):
                raise NoAnswerError("stopped without an answer") from None
            raise
        return json.loads(reply)

    def close(self) -> None:
        if self.parent == os.getpid():
            with self.process:
                self.process.kill()


_child: _Child | None = None
_lock = threading.Lock()


def _running() -> _Child:
    global _child
    if _child is None or _child.parent != os.getpid() or _child.process.poll() is not None:
        _child = _Child()
    return _child


def start() -> None:
    """Makes sure that Prolog runs. Raises `UserError` with the way to install it."""
    find_swipl()
    with _lock:
        _running()


def ask(goal: str, seconds: float) -> str:
    """The atom that `goal` binds to `Reply`. The process starts on first use and after any failure."""
    with _lock:
        return _running().ask(goal, seconds)


@atexit.register
def stop() -> None:
    """Ends the Prolog process, if there is one. The next `ask` starts another."""
    if _child is not None:
        _child.close()
