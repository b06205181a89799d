"""Which errors of a run another attempt may get past, and which end its arm."""

import traceback
from types import TracebackType

from datagen.common.errors import LostWorkerError, MethodError, UserError
from datagen.common.plugins import is_ours
from trainables.jobs.job import Job

RESTARTS = 10
"""How often a run is restarted after it has lost a worker, a node or its storage."""


class InterruptionError(Exception):
    """Something outside the run went wrong. The message is the cause, as a clause."""


def explained(error: Exception, job: Job) -> UserError | MethodError | InterruptionError:
    """What an exception in a job means. The result can be sent to another process, which `error` may not be."""
    if isinstance(error, UserError):
        return error
    if isinstance(error, LostWorkerError):
        return InterruptionError(str(error))
    entries = _entries(error.__traceback__)
    if _is_from_the_storage(error, entries):
        return InterruptionError(f"the storage failed ({error})")
    package = job.method.partition(":")[0].partition(".")[0]
    users_own = (entry for entry in entries if _module(entry).partition(".")[0] == package)
    first = None if is_ours(package) else next(users_own, None)
    lines = traceback.format_exception(type(error), error, first or error.__traceback__)
    what = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])
    return MethodError("".join(lines), f"{job.label} raised {what}")


def out_of_restarts(label: str, cause: str) -> UserError:
    return UserError(
        f"{label} was interrupted {RESTARTS + 1} times, the last time because {cause}. Finished work is intact: "
        "check the nodes' memory and the storage, and run the same command again."
    )


def _is_from_the_storage(error: Exception, entries: list[TracebackType]) -> bool:
    """A method's own missing file is an OSError too, but it would be missing again."""
    may_pass = isinstance(error, OSError) and not isinstance(error, FileNotFoundError | PermissionError)
    return may_pass and any(_module(entry).startswith("datagen.storage.") for entry in entries)


def _entries(entry: TracebackType | None) -> list[TracebackType]:
    entries = []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _module(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__"))
