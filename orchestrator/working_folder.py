"""Keeps the working folder off the import path of `python -m orchestrator`, as it is for the installed command.

`python -m` puts that folder first, so a file in a stranger's model could stand in for any library. This module
runs before all others, and imports only what Python has loaded by then.
"""

import os
import sys

_CHECKOUT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))  # noqa: PTH100, PTH120

try:
    STARTED_IN = os.getcwd()  # noqa: PTH109
except OSError:  # It has been deleted.
    STARTED_IN = _CHECKOUT


def leave_import_path() -> None:
    if sys.argv[:1] != ["-m"]:  # Python says so while it looks for the module to run.
        return
    module = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
    if module.partition(".")[0] == "orchestrator" and STARTED_IN != _CHECKOUT:
        sys.path[:] = [entry for entry in sys.path if entry not in (STARTED_IN, "")]
