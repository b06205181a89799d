"""When a sweep from an empty cache prints each row, and how good its estimates of the time left are.

python -m benchmarks.first_row [SWEEP ARGUMENTS]
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

_SAMPLE_SECONDS = 120


def main(*arguments: str) -> None:
    started, over = time.monotonic(), Event()
    rows: list[tuple[float, str]] = []
    estimates: list[tuple[float, float]] = []

    def sample(status: Path) -> None:
        while not over.wait(_SAMPLE_SECONDS):
            with suppress(OSError):
                if left := json.loads(status.read_bytes())["seconds_left"]:
                    estimates.append((time.monotonic() - started, left))

    with TemporaryDirectory() as home:
        places = "--out", f"{home}/run", "--cache", f"{home}/cache", "--address", "local"
        command = [sys.executable, "-m", "orchestrator.sweep", *(arguments or ["kandy2"]), *places]
        Thread(target=sample, args=[Path(home, "run", "status.json")], daemon=True).start()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sweep:
            for line in sweep.stderr or ():
                sys.stderr.write(line)
                if line.startswith("result: "):
                    rows.append((time.monotonic() - started, line.split()[1]))
        over.set()
    if sweep.returncode:
        sys.exit(sweep.returncode)
    total = time.monotonic() - started
    for seconds, arm in rows:
        print(f"{arm}: after {seconds:.0f} s, or {seconds / total:.0%} of {total:.0f} s")
    for seconds, left in estimates:
        print(f"After {seconds:.0f} s it expected {left:.0f} s more, and took {total - seconds:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
