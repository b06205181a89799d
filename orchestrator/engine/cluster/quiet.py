"""Keeping Ray's messages off the driver's terminal."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from datagen.storage.filesystems import explaining_full_disk
from orchestrator.engine.cluster.overriding import replaced, variables


class _LogFile(logging.FileHandler):
    """On a full disk it loses its lines, and leaves the sweep to give its own error."""

    def handleError(self, record: logging.LogRecord) -> None:
        pass

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@contextmanager
def quiet_ray(logs: Path | None) -> Iterator[None]:
    """Send what Ray would print in this process to `logs/ray.log`, or nowhere. Workers log as usual."""
    from ray._private import log, worker
    from ray.util.annotations import RayDeprecationWarning

    sink: logging.Handler = logging.NullHandler()
    if logs is not None:
        with explaining_full_disk(logs):
            logs.mkdir(parents=True, exist_ok=True)
            sink = _LogFile(logs / "ray.log", encoding="utf-8")
        sink.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logger = logging.getLogger("ray")

    def log_notice(data: Mapping[str, Any], ignore_prefix: bool = False) -> None:
        logger.warning("\n".join(data["lines"]))

    connect = worker.connect

    def connect_quietly(*arguments: Any, **options: Any) -> None:
        # Ray's C++ core prints to stderr what it takes for errors, one with every actor pool of Ray Data.
        level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
        with variables(RAY_BACKEND_LOG_LEVEL=level), _no_native_output():
            connect(*arguments, **options)

    with ExitStack() as stack:
        stack.enter_context(replaced(worker, "connect", connect_quietly))
        stack.callback(sink.close)
        stack.enter_context(replaced(logger, "handlers", [sink]))
        # Ray Data and Ray Train each add a handler of this class whenever they are first imported.
        stack.enter_context(replaced(log.PlainRayHandler, "emit", lambda _, record: sink.handle(record)))
        # The cluster's notices, such as a worker's death, are printed even without `log_to_driver`.
        stack.enter_context(replaced(worker, "print_to_stdstream", log_notice))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"ray(\.|$)")
        warnings.filterwarnings("ignore", category=FutureWarning)
        warnings.filterwarnings("ignore", category=RayDeprecationWarning)
        yield


@contextmanager
def _no_native_output() -> Iterator[None]:
    """Drop what is written to the two standard descriptors: the C++ core announces its log level there."""
    with Path(os.devnull).open("wb") as nowhere, ExitStack() as stack:
        for descriptor in (1, 2):
            stack.callback(os.close, copy := os.dup(descriptor))
            stack.callback(os.dup2, copy, descriptor)
            os.dup2(nowhere.fileno(), descriptor)
        yield
