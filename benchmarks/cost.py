"""The wall time, CPU time and peak memory of a command and every process under it.

    python -m benchmarks.cost [--by-process] python -m orchestrator.sweep kandy2

Memory is the sum of proportional set sizes, so pages that processes share count once. Where the system has
no such figure, it is the sum of resident sizes.
"""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

_CPU_POLL_SECONDS = 0.5
_POLLS_PER_MEMORY = 10  # Reading every page map is dear, and must not slow the command.


@dataclass
class Cost:
    exit_code: int = 0
    wall: float = 0.0
    cpu_by_name: Counter[str] = field(default_factory=Counter)
    memory_by_name: Counter[str] = field(default_factory=Counter)
    """Bytes, at the moment when their sum was highest."""

    @property
    def cpu(self) -> float:
        return sum(self.cpu_by_name.values())

    @property
    def memory(self) -> int:
        return sum(self.memory_by_name.values())

    def __str__(self) -> str:
        return f"{self.wall:.0f} s wall, {self.cpu:.0f} s CPU, {self.memory / 1e9:.2f} GB at the peak"


def measure(command: Sequence[str], quiet: bool = False, folder: str | None = None) -> Cost:
    started, cost = time.monotonic(), Cost()
    root = psutil.Popen(command, stdout=subprocess.DEVNULL if quiet else None, cwd=folder)
    seen: dict[int, tuple[str, float]] = {}
    family: list[psutil.Process] = []
    polls = 0
    while root.poll() is None:
        memory: Counter[str] = Counter()
        with suppress(psutil.Error):
            family = [root, *root.children(recursive=True)]
        for process in family:
            with suppress(psutil.Error):
                name, times = _name(process), process.cpu_times()
                if name in ("", "ray::IDLE") and process.pid in seen:
                    name = seen[process.pid][0]
                seen[process.pid] = name, times.user + times.system
                if polls % _POLLS_PER_MEMORY == 0:
                    info = process.memory_full_info()
                    memory[name] += getattr(info, "pss", info.rss)
        if memory.total() > cost.memory:
            cost.memory_by_name = memory
        polls += 1
        time.sleep(_CPU_POLL_SECONDS)
    cost.exit_code, cost.wall = root.returncode, time.monotonic() - started
    for name, seconds in seen.values():
        cost.cpu_by_name[name] += seconds  # type: ignore[assignment]
    return cost


def measure_sweep(*arguments: str) -> Cost:
    """The cost of a sweep on embedded Ray. If it fails, so does the benchmark."""
    cost = measure([sys.executable, "-m", "orchestrator.sweep", *arguments, "--address", "local"], quiet=True)
    if cost.exit_code:
        sys.exit(cost.exit_code)
    return cost


def _name(process: psutil.Process) -> str:
    words = [word for word in process.cmdline()[:3] if word and not word.startswith("-")]
    shown = words[1] if len(words) > 1 and "python" in words[0] else words[0] if words else ""
    return shown.split(".")[0] if shown.startswith("ray::") else shown.rpartition("/")[2]


def main(arguments: list[str]) -> None:
    by_process = arguments[:1] == ["--by-process"]
    command = arguments[by_process:]
    if not command or command[0].startswith("-"):
        sys.exit(__doc__)
    cost = measure(command)
    for name, seconds in cost.cpu_by_name.most_common(20 * by_process):
        print(f"{name[:50]:<50} {seconds:7.1f} s CPU {cost.memory_by_name[name] / 1e6:7.0f} MB at the peak")
    print(cost)
    sys.exit(cost.exit_code)


if __name__ == "__main__":
    main(sys.argv[1:])
