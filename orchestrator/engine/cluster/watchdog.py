"""A script that outlives the driver by a moment, to end every process of its embedded Ray.

Ray's services die with the driver, but a worker that was still starting keeps looking for them for minutes.
Usage: watchdog.py DRIVER_PID VARIABLE VALUE. Ray's processes are those that inherited VARIABLE=VALUE.
"""

import os
import select
import sys
import time
from contextlib import suppress

import psutil


def main(driver: int, variable: str, value: str) -> None:
    while os.getppid() == driver and not select.select([sys.stdin], [], [], 0.5)[0]:
        pass
    deadline = time.monotonic() + 30
    killed: set[psutil.Process] = set()
    while time.monotonic() < deadline:
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(variable) == value:
                    killed.add(process)
                    process.kill()
        if not (killed := set(filter(_is_alive, killed))):
            return
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3])
