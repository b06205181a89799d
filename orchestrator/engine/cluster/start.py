"""The one way to get Ray: embedded by default, or an existing cluster. Importing this does not import Ray."""

import json
import logging
import os
import re
import signal
import site
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.common.plugins import USER_FOLDERS
from datagen.common.this_machine import DRIVER_VERSIONS, versions
from orchestrator.engine.cluster.address import check_reachable, resolve_address
from orchestrator.engine.cluster.capacity import ray_is_running, will_embed
from orchestrator.engine.cluster.embedded import LOOPBACK_VARIABLE, embedded_ray, token_path
from orchestrator.engine.cluster.quiet import quiet_ray

# For the driver and every worker.
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_worker_niceness": "0",  # Ray would add 15, and any other busy program would then starve the workers.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # Otherwise each `report` blocks for up to 2 s.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # A process for each run, which checkpoints make needless.
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "900",  # The autoscaler takes minutes to bring a node.
    "RAY_ENABLE_AUTO_CONNECT": "0",  # A thread that outlives the sweep must not start a Ray of its own.
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "1",  # Lists Train runs in the dashboard.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the whole working folder.
    # Otherwise glibc hands each step's gradients back to the system, and the next step faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}
# Where the driver's storage and models are, for the workers. Credentials stay out: the dashboard shows these.
_PASSED_ON = ("AWS_REGION", "AWS_DEFAULT_REGION", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE")
_ADDRESSES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "HF_ENDPOINT")
_LOOPBACK_ONLY = "false"  # Ray reads it as it does "0", which tells our setting from the user's.
_PACKAGES = ("orchestrator", "trainables", "datagen", "search_spaces")
_CHECKOUT = Path(__file__).resolve().parents[2]
_LARGEST_UPLOAD_BYTES = 20 << 20
_LEAVING_SECONDS = 5
"""After SIGTERM. Slurm ends the cluster at the same moment, and Ray would wait a minute for it to come back."""


@dataclass(frozen=True)
class Session:
    """A connection to Ray. The dashboard asks for the token in `token_path`, where there is one."""

    embedded: bool
    dashboard_url: str | None
    token_path: Path | None


def prepare_environment(address: str | None) -> None:
    """Set the variables that Ray reads when it is imported. Call it before anything imports Ray."""
    os.environ.update(_SETTINGS)
    if will_embed(address):
        if os.environ.get(LOOPBACK_VARIABLE) != "0":
            os.environ[LOOPBACK_VARIABLE] = _LOOPBACK_ONLY
    elif not ray_is_running() and os.environ.get(LOOPBACK_VARIABLE) == _LOOPBACK_ONLY:
        del os.environ[LOOPBACK_VARIABLE]


@contextmanager
def ray_session(
    address: str | None, *, name: str, logs: Path | None = None, dashboard: bool = True
) -> Iterator[Session]:
    """Connect to Ray for the length of the block, as the job `name`.

    The cluster is the one at `address`, else at RAY_ADDRESS, else the one this node is in; failing those,
    an embedded Ray runs until the block ends. A Ray that the calling program initialised is used as it is.
    An unusable cluster is a `UserError`. Ray's log goes to `ray.log` in the folder `logs`, not to the
    terminal; only Tune prints past it, unless its `RunConfig` has `verbose=0`.
    """
    running = ray_is_running()
    target = None if running else resolve_address(address)
    if target:
        check_reachable(target, address)
    prepare_environment(target or "local")
    import ray

    with ExitStack() as stack:
        stack.enter_context(quiet_ray(logs))
        if not running:
            stack.enter_context(_connected(target, name, dashboard))
        if node := ray._private.worker.global_worker.node:
            logging.getLogger("ray").info("The logs of Ray and its workers: %s", node.get_logs_dir_path())
        url, token = node.webui_url if node else None, token_path()
        yield Session(
            embedded=not running and not target,
            dashboard_url=(url if "://" in url else f"http://{url}") if url else None,
            token_path=token if token and token.exists() else None,
        )


@contextmanager
def _connected(target: str | None, name: str, dashboard: bool) -> Iterator[None]:
    """To the cluster at `target`, or without one to an embedded Ray."""
    import ray.job_config

    job = ray.job_config.JobConfig(metadata={"job_name": name}, _py_driver_sys_path=_import_paths())
    options: dict[str, Any] = {"namespace": name, "job_config": job, "log_to_driver": False}
    on_main_thread = threading.current_thread() is threading.main_thread()
    deadline = threading.Timer(_LEAVING_SECONDS, os._exit, [128 + signal.SIGTERM])
    deadline.daemon = True

    def end(number: int, _: object) -> None:
        if target and not deadline.ident:
            deadline.start()
        sys.exit(128 + number)

    with ExitStack() as stack:
        if on_main_thread:
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        if target:
            stack.callback(deadline.cancel)
            stack.enter_context(_joined(target, options))
        else:
            stack.enter_context(embedded_ray(dashboard=dashboard, env_vars=_SETTINGS, **options))
        if on_main_thread:  # Ray's own handler prints a native stack trace first.
            signal.signal(signal.SIGTERM, end)
        yield


@contextmanager
def _joined(target: str, options: dict[str, Any]) -> Iterator[None]:
    import ray
    from ray._private import ray_constants

    # Ray may have been imported for an embedded session earlier in this process.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.env_bool(
        LOOPBACK_VARIABLE, not ray_constants.IS_WINDOWS_OR_OSX
    )
    # Inside `ray job submit`, Ray refuses any field or variable that the job has set already.
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    taken = job.get("env_vars") or {}
    wanted = worker_variables()
    runtime_env: dict[str, Any] = {"env_vars": {k: v for k, v in wanted.items() if k not in taken}}
    if not (job.get("working_dir") or job.get("py_modules")) and (modules := _modules_to_upload()):
        runtime_env["py_modules"] = modules
    try:
        try:
            ray.init(address=target, runtime_env=runtime_env, **options)
        except ray.exceptions.AuthenticationError as error:
            raise UserError(
                f"The Ray cluster at {target} needs its access token. Copy ~/.ray/auth_token from its head "
                "node, or set RAY_AUTH_TOKEN. If it runs without tokens, set RAY_AUTH_MODE=disabled."
            ) from error
        except (ConnectionError, RuntimeError) as error:
            raise UserError(
                f"Cannot join the Ray cluster at {target}: {error.__cause__ or error}\n"
                "Run on one of its nodes, with the same versions of Ray and Python, or use `ray job submit`."
            ) from error
        yield
    finally:
        ray.shutdown()


def worker_variables() -> dict[str, str]:
    """An address with a password or a query in it is a credential too."""
    passed = {name: value for name in (*_PASSED_ON, *_ADDRESSES) if (value := os.environ.get(name))}
    secret = {name for name in _ADDRESSES if re.search("[@?#]", passed.get(name, ""))}
    plain = {name: value for name, value in passed.items() if name not in secret}
    return {**_SETTINGS, **plain, DRIVER_VERSIONS: json.dumps(versions())}


def _import_paths() -> list[str]:
    """The driver's import folders beyond its Python installation, for workers that share its disk.

    Ray puts each in turn at the front of a worker's path, so the driver's first choice must come last.
    """
    folders = [Path(entry).resolve() for entry in (*sys.path, str(_CHECKOUT))]
    return list(reversed(dict.fromkeys(str(folder) for folder in folders if not _is_installed(folder))))


def _modules_to_upload() -> list[str]:
    """What other nodes may lack: this project's checkout, and the modules here or beside the experiment."""
    found = {} if _is_installed(_CHECKOUT) else {name: _CHECKOUT / name for name in _PACKAGES}
    for folder in reversed([*USER_FOLDERS, Path.cwd()]):
        for path in sorted([*folder.glob("*.py"), *(init.parent for init in folder.glob("*/__init__.py"))]):
            if path.stem.isidentifier() and path.stem not in _PACKAGES and _is_small(path):
                found[path.stem] = path
    return [str(path) for path in found.values() if path.exists()]


def _is_installed(folder: Path) -> bool:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    return any(folder.is_relative_to(Path(library).resolve()) for library in libraries)


def _is_small(path: Path) -> bool:
    files = filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
    return all(total <= _LARGEST_UPLOAD_BYTES for total in accumulate(file.stat().st_size for file in files))
