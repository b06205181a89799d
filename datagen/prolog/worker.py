"""The child process that holds SWI-Prolog. It reads one JSON goal a line and writes one JSON reply a line.

It runs as a script and imports nothing of this package, so it starts quickly.
"""

import json
import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress

MAX_MEMORY = 2 * 2**30
"""Prolog limits its stacks, but not its atoms."""


def exit_with(parent: int) -> None:
    """Ends this process once its parent is gone, even in the middle of a query."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def serve(parent: int) -> None:
    """Answers each goal with what it binds to `Reply`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent ends this process.
    threading.Thread(target=exit_with, args=(parent,), daemon=True).start()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Nothing that Prolog prints may be taken for a reply.

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses this limit, and a lower one may be in force.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))

    from pyswip import Prolog

    for line in sys.stdin:
        (answer,) = Prolog.query(json.loads(line), maxresult=1)
        print(json.dumps(answer["Reply"]), file=replies, flush=True)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
