"""One tracker. A process of its own talks to it, so that no fault or delay there reaches the sweep."""

import json
import select
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from datagen.common.errors import UserError
from orchestrator.pipeline.tracking.ledger import Ledger
from orchestrator.pipeline.tracking.records import TrackedRun

SILENCE_SECONDS = 60.0
"""A tracker that takes longer over one record counts as down, and is tried again after as long."""


def check_tracker(name: str | None) -> None:
    if name and not find_spec(name):
        raise UserError(
            f"`track: {name}` needs its library. Run `pip install 'concept-orchestrator[{name}]'`."
        )


class Tracker:
    """`send` returns at once. Of a run's records that wait, only the newest is sent, since it holds the others."""

    def __init__(self, name: str, ledger: Ledger) -> None:
        self.name, self._ledger = name, ledger
        self._waiting: dict[str, TrackedRun] = {}
        self._ended = ledger.finished(name)
        self._is_closing, self._fault = False, ""
        self._sender: _Sender | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def ended(self) -> set[str]:
        """The ids of the runs whose last record it has been given."""
        with self._changed:
            return set(self._ended)

    def send(self, record: TrackedRun) -> None:
        with self._changed:
            if record.id not in self._ended:
                self._waiting[record.id] = record
                self._changed.notify()
            if record.state != "running":
                self._ended.add(record.id)

    def close(self, patient: bool) -> str | None:
        """A sentence on what the tracker did not take, if anything."""
        with self._changed:
            self._is_closing = True
            if not patient:
                self._waiting.clear()
            self._changed.notify()
        self._thread.join(None if patient else 5)
        if not self._waiting:
            return None
        left = len(self._waiting)
        return (
            f"{self.name} did not take {left} of the runs ({self._fault}). The same command sends them later."
        )

    def _work(self) -> None:
        while record := self._next():
            is_last_try = self._is_closing
            try:
                self._deliver(record)
            except (OSError, UserError) as error:
                self._fault = str(error)
                self._end_sender(patient=False)
                if is_last_try:
                    return
                with self._changed:
                    self._changed.wait_for(lambda: self._is_closing, SILENCE_SECONDS)
        self._end_sender(patient=True)

    def _next(self) -> TrackedRun | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closing)
            return next(iter(self._waiting.values()), None)

    def _deliver(self, record: TrackedRun) -> None:
        self._sender = self._sender or _Sender(self.name)
        self._sender.send(self._ledger.unsent(self.name, record))
        self._ledger.enter(self.name, record)
        with self._changed:
            if (newest := self._waiting.pop(record.id, record)) is not record:
                self._waiting[record.id] = newest

    def _end_sender(self, patient: bool) -> None:
        if self._sender:
            self._sender.end(patient)
            self._sender = None


class _Sender:
    """The process. It has a session of its own, so that after Ctrl-C it can still mark its runs as stopped."""

    def __init__(self, tracker: str) -> None:
        self._stack = ExitStack()
        self._log = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = [sys.executable, "-P", str(Path(__file__).with_name("sender.py")), tracker]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._child = subprocess.Popen(command, start_new_session=True, **pipes)  # type: ignore[call-overload]

    def send(self, record: TrackedRun) -> None:
        """An OSError says why the tracker did not take it."""
        with suppress(BrokenPipeError):
            self._child.stdin.write(json.dumps(asdict(record)).encode() + b"\n")
            self._child.stdin.flush()
        if not select.select([self._child.stdout], [], [], SILENCE_SECONDS)[0]:
            raise OSError(f"no answer in {SILENCE_SECONDS:g} seconds")
        if not self._child.stdout.readline():
            self._log.seek(0)
            raise OSError(self._log.read().decode(errors="replace").strip().rpartition("\n")[2][:300])

    def end(self, patient: bool) -> None:
        with self._stack:
            with suppress(subprocess.TimeoutExpired):
                self._child.communicate(timeout=SILENCE_SECONDS if patient else 0)
            self._child.kill()
            self._child.wait()
            self._child.stdout.close()
