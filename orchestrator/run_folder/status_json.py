"""The record in `status.json`: how far the last sweep came. And such amounts in words."""

import math
from typing import Literal

from datagen.common.records import Record

STATUS = "status.json"


class StageStatus(Record):
    state: Literal["waiting", "running", "done", "failed", "interrupted"] = "waiting"
    worked: bool = False
    """Whether it did more than reuse results."""
    seconds: float = 0.0
    done: float = 0.0
    total: float | None = None
    unit: str = ""
    seconds_left: float | None = None


class SweepStatus(Record):
    stages: dict[str, StageStatus] = {}
    failure: str | None = None
    seconds_left: float | None = None
    time: float = 0.0


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def share(done: float, total: float, unit: str) -> str:
    """Rounded down, so that unfinished work never looks complete."""
    count = f"{math.floor(10 * done + 1e-6) / 10:,.1f}".removesuffix(".0")
    return f"{count} of {total:,.0f} {unit}"
