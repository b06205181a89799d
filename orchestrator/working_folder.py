"""Keeps the working folder off the import path of the commands that open a model.

`python -m` puts that folder first, so a file in a stranger's model could stand in for any library. This module
runs before all others, and imports only what Python has loaded by then.
"""

import os
import sys

_MODEL_VERBS = {"predict", "explain", "teach", "save"}
_CHECKOUT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))  # noqa: PTH100, PTH120


def leave_import_path() -> None:
    if sys.argv[:1] != ["-m"]:  # Python says so while it looks for the module to run.
        return
    module = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
    verb = module.removeprefix("orchestrator.") if module != "orchestrator" else "".join(sys.argv[1:2])
    here = os.getcwd()  # noqa: PTH109
    if verb in _MODEL_VERBS and here != _CHECKOUT:
        sys.path[:] = [entry for entry in sys.path if entry not in (here, "")]
