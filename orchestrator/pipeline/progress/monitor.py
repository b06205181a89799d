"""A sweep's progress, for its display and for `status.json`. Several stages may be under way at once."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from rich.console import Console

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from orchestrator.pipeline.progress.display import Display
from orchestrator.pipeline.progress.time_left import Part, seconds_left, spend
from orchestrator.run_folder.status_json import STATUS, StageStatus, SweepStatus, duration, share

_POLL_SECONDS = 2.0


@dataclass(eq=False)
class _Meter:
    """Counts the work of a part, such as its trials."""

    part: Part
    unit: str
    total: float
    read: Callable[[], float]
    count: float = 0.0
    start: float = field(init=False)

    def __post_init__(self) -> None:
        self.start = self._counted()

    def poll(self) -> None:
        if self.count < self.total:
            self.count = self._counted()
            share = (self.count - self.start) / (self.total - self.start) if self.total > self.start else 0
            self.part.done = max(self.part.done, min(share, 0.99))

    def _counted(self) -> float:
        with suppress(OSError, ValueError, UserError):
            self.count = self.read()
        return self.count


class Monitor:
    """A stage has a part for each arm. Work on a part is marked by `begin` and `pause`, and its end by `finish`.

    In the main thread, `stage` does all three, and `tracking` counts a stretch of that part's work.
    """

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        self.folder: Folder | None = None
        self.stages: dict[str, StageStatus] = {}
        self.failure: str | None = None
        self._parts: dict[tuple[str, str], Part] = {}
        self._busy: dict[tuple[str, str], Part] = {}
        self._failed: set[str] = set()
        self._meters: list[_Meter] = []
        self._current = "", ""
        self._clock = time.monotonic()
        self._is_showing = False
        self._lock = threading.RLock()

    def say(self, message: str) -> None:
        self.console.print(message)

    def expect(self, parts: Iterable[Part]) -> None:
        """A stage is done when all its expected parts are."""
        self._parts.update({(part.stage, part.arm): part for part in parts})

    def begin(self, stage: str, arm: str = "") -> None:
        with self._changing(stage, arm) as part:
            part.busy += 1
            self.stages[stage].state = "running"

    def pause(self, stage: str, arm: str = "") -> None:
        with self._changing(stage, arm) as part:
            part.busy -= 1

    def finish(self, stage: str, arm: str = "", failed: bool = False) -> bool:
        """Returns whether that was the stage's last part. The stage has failed if any of them has."""
        if failed:
            self._failed.add(stage)
        with self._changing(stage, arm) as part:
            part.done, state = 1.0, self.stages[stage]
            parts = [each for each in self._parts.values() if each.stage == stage]
            if is_last := all(each.done == 1 for each in parts):
                state.state, state.seconds_left = "failed" if stage in self._failed else "done", None
            elif not any(each.busy for each in parts):
                state.state = "waiting"
        if is_last and stage not in self._failed:
            self.say(f"{stage}: done in {duration(state.seconds)}" if state.worked else f"{stage}: reused")
        return is_last

    def worked(self, stage: str) -> None:
        """Say that the stage did more than reuse results."""
        self.stages[stage].worked = True

    def count(self, stage: str, arm: str, unit: str, total: float, done: Callable[[], float]) -> None:
        """Show `done()` of `total` from now on. It is polled from a thread."""
        with self._changing(stage, arm) as part:
            self._meters.append(_Meter(part, unit, total, done))

    @contextmanager
    def stage(self, name: str, arm: str = "") -> Iterator[None]:
        with self.showing():
            self._current = name, arm
            self.begin(name, arm)
            yield
            self.pause(name, arm)
            self.finish(name, arm)

    @contextmanager
    def tracking(self, unit: str, total: float, done: Callable[[], float]) -> Iterator[None]:
        stage, arm = self._current
        self.worked(stage)
        with self._lock:
            self.count(stage, arm, unit, total, done)
            meter = self._meters[-1]
        yield
        with self._lock:
            self._meters.remove(meter)

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Keep the display up for the block, unless it is up already, and record what ends the block."""
        if self._is_showing:
            yield
            return
        display, stop = Display(self.console), threading.Event()
        thread = threading.Thread(target=self._follow, args=(display, stop), daemon=True)
        self._is_showing = True
        display.open()
        thread.start()
        try:
            yield
        except BaseException as error:
            self._stopped_by(error)
            raise
        finally:
            stop.set()
            thread.join()
            display.close()
            self._is_showing = False

    @contextmanager
    def _changing(self, stage: str, arm: str) -> Iterator[Part]:
        with self._lock:
            self._tick()
            state = self.stages.setdefault(stage, StageStatus())
            before, has_run = state.state, state.seconds > 0
            yield (part := self._parts.setdefault((stage, arm), Part(stage, arm, expected=1)))
            if part.busy:
                self._busy[stage, arm] = part
            else:
                self._busy.pop((stage, arm), None)
            # A stage waits and runs again for every arm. The poll shows that.
            if state.state != before and (state.state == "done" or not has_run):
                self._publish()

    def _tick(self) -> None:
        """A stage's time is that during which some of its work was running."""
        now, parts = time.monotonic(), list(self._busy.values())
        spend(parts, now - self._clock)
        for stage in {part.stage for part in parts}:
            self.stages[stage].seconds += now - self._clock
        self._clock = now

    def _stopped_by(self, error: BaseException) -> None:
        with self._lock:
            self._tick()
            is_failure = isinstance(error, Exception)
            self.failure = (str(error) or repr(error)) if is_failure else None
            for state in self.stages.values():
                if state.state == "running":
                    state.state, state.seconds_left = "failed" if is_failure else "interrupted", None
            self._publish()

    def _follow(self, display: Display, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            for meter in list(self._meters):
                if meter.part.busy or meter.part.spent:
                    meter.poll()
            with self._lock:
                self._tick()
                running = [name for name, state in self.stages.items() if state.state == "running"]
                detail = "; ".join(map(self._describe, running))
                left = seconds_left(list(self._parts.values()))
                self._publish()
            display.show(detail, left)

    def _describe(self, stage: str) -> str:
        """Bring the stage's entry up to date, and give it in words."""
        meters = [meter for meter in self._meters if meter.part.stage == stage]
        if not meters:
            return f"{stage}: running"
        unit, done, total = meters[-1].unit, sum(m.count for m in meters), sum(m.total for m in meters)
        left = seconds_left(list(self._parts.values()), stage)
        status = self.stages[stage]
        status.done, status.total, status.unit, status.seconds_left = done, total, unit, left
        return f"{stage}: {share(done, total, unit)}"

    def _publish(self) -> None:
        """Nothing depends on this file, so a failure to write it must not hide the sweep's own errors."""
        left = seconds_left(list(self._parts.values()))
        status = SweepStatus(stages=self.stages, failure=self.failure, seconds_left=left, time=time.time())
        if self.folder:
            with suppress(OSError, UserError):
                self.folder.write_sealed(STATUS, status.as_json())
