"""The cost of `sweep kandy2 --smoke` from an empty cache: beside other work, and against another checkout's.

    python -m benchmarks.smoke [OTHER_PYTHON]

OTHER_PYTHON is the interpreter of an environment that holds the other checkout.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from benchmarks.cost import Cost, measure


def smoke(python: str) -> Cost:
    flags = "--smoke", "--address", "local", "--cache", "cache"
    with TemporaryDirectory() as home:
        cost = measure([python, "-m", "orchestrator.sweep", "kandy2", *flags], quiet=True, folder=home)
    if cost.exit_code:
        sys.exit(cost.exit_code)
    return cost


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def main(other: str | None = None) -> None:
    quiet = smoke(sys.executable)
    print(f"Alone: {quiet}", flush=True)
    if other:
        theirs = smoke(other)
        print(
            f"The other checkout: {theirs}. Ours takes {quiet.cpu / theirs.cpu:.2f} of its CPU time.",
            flush=True,
        )
    with busy_processes(2):
        crowded = smoke(sys.executable)
    print(f"Beside two busy processes: {crowded}, or {crowded.wall / quiet.wall:.2f} times the wall time.")


if __name__ == "__main__":
    main(*sys.argv[1:])
