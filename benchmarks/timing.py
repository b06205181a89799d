"""CPU time within one process."""

import time
from collections.abc import Callable


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of `repeats` calls."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)
