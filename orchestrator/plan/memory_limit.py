"""How much memory a run on this machine may take."""

import resource
from contextlib import suppress
from pathlib import Path

import psutil

_CONTROL_GROUPS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_limit() -> int:
    """In bytes: the machine's, or less under a container's limit or `ulimit`."""
    limits = [psutil.virtual_memory().total + psutil.swap_memory().total]
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            limits.append(limit)
    for file in _CONTROL_GROUPS:
        with suppress(OSError, ValueError):  # Without a limit, it is missing or says "max".
            limits.append(int(file.read_text()))
    return min(limits)
