"""The display of progress: a bar on a terminal, or a line now and then in a log."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from orchestrator.run_folder.status_json import duration

_LOG_SECONDS = 30.0


class Display:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._began = self._logged = time.monotonic()
        detail = Column(ratio=1, no_wrap=True, overflow="ellipsis")
        self._bar = Progress(
            BarColumn(20),
            TextColumn("{task.fields[left]}", markup=False),
            TextColumn("{task.description}", markup=False, table_column=detail),
            console=console,
            transient=True,
            auto_refresh=False,
            expand=True,
            disable=not console.is_terminal,
        )
        self._line = self._bar.add_task("", total=1, left="")

    def open(self) -> None:
        self._bar.start()

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def show(self, detail: str, seconds_left: float | None) -> None:
        now = time.monotonic()
        left = "" if seconds_left is None else f"about {duration(seconds_left)} left"
        elapsed = now - self._began
        done = elapsed / (elapsed + seconds_left) if seconds_left else 0
        self._bar.update(self._line, completed=done, description=detail, left=left, refresh=True)
        if self._bar.disable and detail and now - self._logged > _LOG_SECONDS:
            self._console.print(f"{detail}; {left} in all" if left else detail)
            self._logged = now
