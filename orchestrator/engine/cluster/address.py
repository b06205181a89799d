"""Which cluster to join, decided without importing Ray."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from datagen.common.errors import UserError

_PATIENCE_SECONDS = 4.0
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
_HTTP2_SETTINGS = b"\4"


def resolve_address(address: str | None) -> str | None:
    """HOST:PORT from the argument, else RAY_ADDRESS, else this node's cluster; None means an embedded Ray.

    As in Ray, "local" asks for an embedded Ray and "auto" insists on this node's cluster.
    """
    chosen = (address or os.environ.get("RAY_ADDRESS") or "").strip()
    if chosen == "local":
        return None
    if chosen in ("", "auto"):
        found = _cluster_of_this_node()
        if chosen and not found:
            raise UserError(
                f"{_origin(address)} is 'auto', but this machine is in no running Ray cluster. "
                f"Start one with `ray start --head`, or {_without(address)}."
            )
        return found
    if "://" in chosen:
        raise UserError(
            f"{_origin(address)} is {chosen!r}, but a sweep must run on one of the cluster's nodes. "
            "There, give the head's HOST:PORT (usually port 6379); from elsewhere, use `ray job submit`."
        )
    if _split(chosen) is None:
        raise UserError(f"{_origin(address)} is {chosen!r}. Write it as HOST:PORT (usually port 6379).")
    return chosen


def check_reachable(target: str, address: str | None) -> None:
    """Fail within seconds if no cluster answers at `target`, where Ray would retry for many minutes."""
    if problem := _problem(target):
        raise UserError(
            f"No Ray cluster answers at {target} ({problem}). Check {_origin(address)} against what "
            f"`ray start --head` printed (usually port 6379), or {_without(address)}."
        )


def ray_temp_root() -> Path:
    """Where Ray keeps its sockets, logs and the address of this node's cluster."""
    system = os.environ.get("TMPDIR") if sys.platform == "linux" else None
    return Path(os.environ.get("RAY_TMPDIR") or system or "/tmp") / "ray"


def _cluster_of_this_node() -> str | None:
    # Only `ray start` writes this file, so another sweep's embedded Ray is never found. It outlives a crash.
    try:
        recorded = (ray_temp_root() / "ray_current_cluster").read_text().strip()
    except (OSError, ValueError):
        return None
    return None if _problem(recorded) else recorded


def _problem(target: str) -> str | None:
    if (endpoint := _split(target)) is None:
        return "it is not HOST:PORT"
    try:
        with socket.create_connection(endpoint, timeout=_PATIENCE_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
                return None
            connection.sendall(_HTTP2_GREETING)
            with connection.makefile("rb") as reply:
                return None if reply.read(4)[3:] == _HTTP2_SETTINGS else "another service has that port"
    except OSError as error:
        return str(error.strerror or error).lower()


def _split(target: str) -> tuple[str, int] | None:
    with suppress(ValueError):
        parts = urlsplit(f"//{target}")
        if parts.hostname and parts.port and not parts.path and parts.hostname.encode("idna"):
            return parts.hostname, parts.port
    return None


def _origin(address: str | None) -> str:
    return "--address" if address else "RAY_ADDRESS"


def _without(address: str | None) -> str:
    return ("leave --address out" if address else "unset RAY_ADDRESS") + " to run on this machine alone"
