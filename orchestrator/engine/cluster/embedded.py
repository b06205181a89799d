"""A private Ray on this machine: it listens on loopback only, sends nothing, and ends with the driver."""

import gc
import os
import secrets
import signal
import site
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.common.this_machine import GARBAGE_THRESHOLD
from orchestrator.engine.cluster.address import ray_temp_root
from orchestrator.engine.cluster.capacity import local_capacity
from orchestrator.engine.cluster.overriding import replaced, variables

# Despite its name, this binds every service to loopback on Linux too.
LOOPBACK_VARIABLE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"

_STORE_BYTES = 300_000_000
_STORE_BYTES_PER_CPU = 100_000_000
_LONGEST_TEMP_ROOT = 38  # Ray adds up to 65 characters, and a socket's path may have 103.
_SYSTEM_CONFIG = {
    # Only Prometheus would read them.
    "enable_metrics_collection": False,
    # A worker started ahead lacks the job's environment, so no task could use it.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
}
_MARK = "ORCHESTRATOR_EMBEDDED_RAY"


def token_path() -> Path | None:
    """The file with the token that Ray and its dashboard ask for; None if no file is in use."""
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return None
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token").absolute()


@contextmanager
def embedded_ray(*, dashboard: bool, env_vars: dict[str, str], **options: Any) -> Iterator[None]:
    """Run Ray for the length of the block. `options` go to `ray.init`."""
    import ray
    from ray._private import parameter, ray_constants

    cpus = local_capacity().cpus
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    store_bytes = max(_STORE_BYTES, min(cpus * _STORE_BYTES_PER_CPU, memory // 8))
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    worker_vars = {"HOME": str(Path.home()), "GLOO_SOCKET_IFNAME": loopback, **env_vars}
    temp_root = ray_temp_root().absolute()
    if len(os.fsencode(temp_root)) > _LONGEST_TEMP_ROOT or not _can_write(temp_root):
        temp_root = Path(f"/tmp/ray-{os.getuid()}")
    # Options that `ray start` has and `ray.init` lacks.
    lean_node = partial(
        parameter.RayParams,
        dashboard_agent_listen_port=0,  # On the fixed default, a second Ray spends seconds retrying.
        include_log_monitor=False,  # It only forwards logs to the driver; the dashboard reads the files.
        no_monitor=not dashboard,  # Nothing scales here, but the dashboard shows the autoscaler's status.
    )

    def set_up_worker() -> None:
        """Ray's own actors spend most of their lives importing, too. This travels whole, and imports nothing."""
        gc.set_threshold(GARBAGE_THRESHOLD)

    with ExitStack() as stack:
        # The calling program may have imported Ray before the variable was set.
        stack.enter_context(replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        if token := token_path():
            _create_token(token)
            stack.enter_context(variables(RAY_AUTH_TOKEN_PATH=str(token)))
        # Ray asks cloud metadata addresses where it runs, unless this file is in its home folder.
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-home-"))
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")

        marks = stack.enter_context(_supervised())
        with (
            _keeping_process_group(),
            replaced(parameter, "RayParams", lean_node),
            variables(HOME=home, PYTHONUSERBASE=site.getuserbase(), **marks),
        ):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0 if sys.platform == "darwin" else None,
                object_store_memory=store_bytes,
                include_dashboard=None if dashboard else False,  # None: go on if it cannot start.
                dashboard_host="127.0.0.1",
                runtime_env={"env_vars": worker_vars, "worker_process_setup_hook": set_up_worker},
                _temp_dir=str(temp_root),
                # Ray would end a task's idle process while Train holds its CPU, and torch would be loaded anew.
                _system_config={**_SYSTEM_CONFIG, "num_workers_soft_limit": cpus},
                **options,
            )
        yield


def _can_write(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def _create_token(path: Path) -> None:
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Of two sweeps that start at once, both must end up with the same, complete token.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(secrets.token_hex(32))
                draft.flush()
                os.link(draft.name, path)
        if not path.read_bytes().strip():
            raise UserError(f"Ray's access token {path} is empty. Delete it, and a new one will be made.")
    except OSError as error:
        raise UserError(
            f"Cannot keep Ray's access token at {path}: {error.strerror}. "
            "Set RAY_AUTH_TOKEN_PATH to a file in a folder that you can write to."
        ) from error


@contextmanager
def _supervised() -> Iterator[dict[str, str]]:
    """Yield the variables to start Ray with. Whatever inherits them ends with the block, or the driver."""
    import ray

    # isort: split
    import psutil  # After Ray, which brings its own copy.

    mark = uuid.uuid4().hex
    watchdog = subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("watchdog.py"), str(os.getpid()), _MARK, mark],
        env={**os.environ, "PYTHONPATH": str(Path(psutil.__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        # Without SPT_NOENV, a process that sets its title overwrites the environment that others can see.
        yield {_MARK: mark, "SPT_NOENV": "1"}
    finally:
        with _uninterrupted():
            try:
                ray.shutdown()
            finally:
                watchdog.communicate(b"\n")


@contextmanager
def _keeping_process_group() -> Iterator[None]:
    """On macOS, `ray.init` moves the driver out of the group that the terminal sends Ctrl-C to."""
    group = os.getpgrp()
    try:
        yield
    finally:
        if os.getpgrp() != group:
            with suppress(OSError):
                os.setpgid(0, group)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN) or signal.SIG_DFL)
        yield
