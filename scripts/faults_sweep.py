"""A sweep's command, watched from outside and killed at a chosen moment."""

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from tests.commands import ROOT, command_line, environment

_PATIENCE_SECONDS = 900
_STORED = {
    "data": "cache/data/*/*/manifest.json",
    "features": "cache/features/*/*/manifest.json",
    "search": "run/arms/*/trials/*/manifest.json",
    "final": "run/arms/*/seeds/*/manifest.json",
}
_TASKS = "run/arms/*/{}/curves/*/events.*"  # A run writes one of these each time that it trains a task.


def require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


@dataclass
class WatchedSweep:
    """The sweep of `arguments`, with its run folder, its cache and its output in `home`."""

    home: Path
    arguments: Sequence[str]
    _stamps: dict[Path, int] = field(default_factory=dict)

    @contextmanager
    def started(self) -> Iterator[subprocess.Popen]:
        """Leaving the block kills the driver with SIGKILL, if it still runs."""
        self.home.mkdir(parents=True, exist_ok=True)
        places = "--out", self.home / "run", "--cache", self.home / "cache"
        (self.home / "run" / "status.json").unlink(missing_ok=True)
        with (self.home / "output.txt").open("w") as output:
            command = command_line("sweep", *self.arguments, *places)
            driver = subprocess.Popen(command, cwd=ROOT, env=environment(), stdout=output, stderr=output)
        try:
            yield driver
        finally:
            family = _family(driver)
            driver.kill()
            driver.wait()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while family := list(filter(_is_alive, family)):
            require(time.monotonic() < deadline, f"These processes outlived their driver: {family}")
            time.sleep(0.1)
        self.check_nothing_redone()

    def finish(self, driver: subprocess.Popen) -> dict[str, Any]:
        require(driver.wait(_PATIENCE_SECONDS) == 0, f"The sweep failed:\n{self._output()}")
        return json.loads((self.home / "run" / "results.json").read_text())

    def run(self) -> dict[str, Any]:
        with self.started() as driver:
            return self.finish(driver)

    def kill_driver(self, stage: str, steps: int) -> None:
        """Start the sweep, and kill it when `stage` has stored `steps` more shards, or trained as many tasks."""
        with self.started() as driver:
            self._wait_for(driver, stage, steps)
            driver.kill()
        require(self._stage() == stage, f"The kill missed {stage}, which had already ended.")

    def kill_worker(self, driver: subprocess.Popen, stage: str, steps: int, title: str) -> str:
        """Kill one of the sweep's processes whose title has `title` in it, and return the whole title."""
        self._wait_for(driver, stage, steps)
        victim, name = self._until(driver, lambda: _titled(driver, title), 0.01)
        victim.kill()
        self.check_nothing_redone()
        return name

    def restarts(self) -> list[str]:
        return [line for line in self._output().splitlines() if "restarts from" in line]

    def stored(self) -> str:
        return ", ".join(f"{stage} {len(list(self.home.glob(files)))}" for stage, files in _STORED.items())

    def check_nothing_redone(self) -> None:
        """Since the last call, no result was written again, and each run trained at most one task again."""
        patterns = [*_STORED.values(), _TASKS.format("*")]
        now = {path: path.stat().st_mtime_ns for files in patterns for path in self.home.glob(files)}
        changed = [path for path, stamp in self._stamps.items() if now.get(path) != stamp]
        results = [path for path in changed if path.name == "manifest.json"]
        require(not results, f"Finished work was lost or redone: {results}")
        tasks = Counter(path.parent for path in changed)
        require(max(tasks.values(), default=0) <= 1, f"A run repeated more than one task: {tasks}")
        self._stamps = now

    def _wait_for(self, driver: subprocess.Popen, stage: str, steps: int) -> None:
        files = {**_STORED, "search": _TASKS.format("trials"), "final": _TASKS.format("seeds")}.get(stage)

        def count() -> int:
            return len(list(self.home.glob(files))) if files else 0

        wanted = count() + steps
        self._until(driver, lambda: self._stage() == stage, 0.005 if stage == "report" else 0.1)
        self._until(driver, lambda: count() >= wanted, 0.02)

    def _until(self, driver: subprocess.Popen, found: Callable[[], Any], pause: float) -> Any:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (value := found()):
            if driver.poll() is not None or time.monotonic() > deadline:
                raise AssertionError(f"The moment never came:\n{self._output()}")
            time.sleep(pause)
        return value

    def _stage(self) -> str | None:
        with suppress(FileNotFoundError):
            stages = json.loads((self.home / "run" / "status.json").read_text())["stages"]
            return next((name for name, stage in stages.items() if stage["state"] == "running"), None)
        return None

    def _output(self) -> str:
        return (self.home / "output.txt").read_text(sys.getfilesystemencoding(), "replace")


def _family(driver: subprocess.Popen) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(driver.pid).children(recursive=True) if driver.poll() is None else []
    return []


def _titled(driver: subprocess.Popen, part: str) -> tuple[psutil.Process, str] | None:
    for process in _family(driver):
        with suppress(psutil.Error):
            if (title := " ".join(process.cmdline()).strip()).startswith("ray::") and part in title:
                return process, title
    return None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
