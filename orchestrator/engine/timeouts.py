"""A run that reports nothing: it is named, and its `timeout` ends it."""

import time
from collections.abc import Callable

from datagen.common.errors import UserError
from orchestrator.engine.assignments import Assignment
from orchestrator.run_folder.status_json import duration

LONG_SECONDS = 600.0
"""A run is named after this long, and again whenever its silence has doubled."""


class Silence:
    """The clock runs from `heard` to `pause`, so waiting for a worker does not count."""

    def __init__(self, assignment: Assignment, say: Callable[[str], None]) -> None:
        self._label, self._timeout, self._say = assignment.label, assignment.timeout, say
        self._since: float | None = None
        self._next_notice = LONG_SECONDS

    def heard(self) -> None:
        self._since, self._next_notice = time.monotonic(), LONG_SECONDS

    def pause(self) -> None:
        self._since = None

    def check(self) -> None:
        """Raises `UserError` once the timeout has passed."""
        since = self._since
        silent = 0 if since is None else time.monotonic() - since
        if self._timeout and silent > self._timeout:
            raise UserError(
                f"{self._label} finished no task in {self._timeout:g} seconds, and was ended. If it only needs "
                "longer, raise `timeout`, and run the same command again."
            )
        if silent > self._next_notice:
            self._next_notice *= 2
            advice = "" if self._timeout else " `timeout` can end such a run."
            self._say(f"{self._label} has finished no task in {duration(silent)}.{advice}")
