"""A sweep's progress: bars with the time left on a terminal, lines in a log, and `status.json` for others."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from datagen.errors import UserError
from datagen.storage.folder import Folder

STATUS = "status.json"
_POLL_SECONDS = 2.0
_LOG_SECONDS = 30.0


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def share(done: float, total: float, unit: str) -> str:
    """Rounded down, so that unfinished work never looks complete."""
    count = f"{math.floor(10 * done + 1e-6) / 10:,.1f}".removesuffix(".0")
    return f"{count} of {total:,.0f} {unit}"


def _seconds_left(changes: list[tuple[float, float]], total: float, now: float) -> float | None:
    """From the first, second and latest (time, count). Starting workers takes long, so it is not counted."""
    if len(changes) < 3 or changes[2][1] <= changes[1][1]:
        return None
    _, (then, before), (latest, count) = changes
    left = (total - count) * (latest - then) / (count - before) - (now - latest)
    return left if left > 0 else None


def _polled(done: Callable[[], float], last: float) -> float:
    try:
        return done()
    except (OSError, ValueError, UserError):
        return last


class Monitor:
    """Wrap each stage in `stage`, and each stretch of its work in `tracking`."""

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        self.folder: Folder | None = None
        self.stages: dict[str, dict[str, Any]] = {}
        self.failure: str | None = None
        self._current = ""
        self._writing = threading.Lock()

    def say(self, message: str) -> None:
        self.console.print(message)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._current, started = name, time.monotonic()
        state = self.stages[name] = {"state": "running", "worked": False}
        self._publish()
        try:
            yield
            state["state"] = "done"
        except BaseException as error:
            state["state"] = "failed" if isinstance(error, Exception) else "interrupted"
            self.failure = (str(error) or repr(error)) if isinstance(error, Exception) else None
            raise
        finally:
            state.update(seconds=time.monotonic() - started, seconds_left=None)
            self._publish()
        self.say(f"{name}: done in {duration(state['seconds'])}" if state["worked"] else f"{name}: reused")

    def worked(self) -> None:
        """Say that the current stage did more than reuse results."""
        self.stages[self._current]["worked"] = True

    @contextmanager
    def tracking(self, unit: str, total: float, done: Callable[[], float]) -> Iterator[None]:
        """Show `done()` of `total`, polled from a thread, for the length of the block."""
        self.worked()
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        bar = Progress(
            *columns,
            TextColumn("{task.fields[detail]}", markup=False),
            console=self.console,
            transient=True,
            auto_refresh=False,
            disable=not self.console.is_terminal,
        )
        stop = threading.Event()
        thread = threading.Thread(target=self._follow, args=(bar, unit, total, done, stop), daemon=True)
        with bar:
            thread.start()
            try:
                yield
            finally:
                stop.set()
                thread.join()

    def _follow(
        self, bar: Progress, unit: str, total: float, done: Callable[[], float], stop: threading.Event
    ) -> None:
        state = self.stages[self._current]
        line = bar.add_task(f"{self._current:<9}", total=total, detail="")
        logged, count = time.monotonic(), _polled(done, 0)
        changes: list[tuple[float, float]] = []
        start = count
        while True:
            now = time.monotonic()
            if count != (changes[-1][1] if changes else start):
                changes[2:] = [(now, count)]
            left = _seconds_left(changes, total, now)
            detail = share(count, total, unit) + ("" if left is None else f", {duration(left)} left")
            state.update(done=count, total=total, unit=unit, seconds_left=left)
            bar.update(line, completed=count, detail=detail, refresh=True)
            self._publish()
            if bar.disable and now - logged > _LOG_SECONDS:
                self.say(f"{self._current}: {detail}")
                logged = now
            if stop.wait(_POLL_SECONDS):
                return
            count = _polled(done, count)

    def _publish(self) -> None:
        """Nothing depends on this file, so a failure to write it must not hide the sweep's own errors."""
        status = {"stages": self.stages, "failure": self.failure, "time": time.time()}
        if self.folder:
            with self._writing, suppress(OSError, UserError):
                self.folder.write_sealed(STATUS, status)
