"""Whether all nodes of a cluster see the same folder."""

import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
import ray

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from orchestrator.engine.cluster.survey import ask_nodes

_NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "fuse", "wekafs", "panfs")


def this_node() -> dict[str, str]:
    """A label selector for the driver's node."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def check_shared(folder: Folder, flag: str, variable: str) -> None:
    """Refuse a folder that another node cannot read. With no other node up yet, its file system must tell."""
    probe = f".shared-{uuid.uuid4().hex}"
    folder.write(probe, b"")
    try:
        lacking = _nodes_that_deny(partial(folder.exists, probe))
    finally:
        folder.delete(probe)
    if lacking is None and folder.is_local and not _is_network_mount(folder.local_path):
        lacking = ["the nodes that the autoscaler will add"]
    if lacking and folder.is_local:
        raise UserError(
            f"{folder} is not shared with {', '.join(lacking)}. Give {flag} an s3:// path or a folder that every "
            f"node mounts at the same place, or set {variable} to one."
        )
    if lacking:
        raise UserError(
            f"{folder} cannot be read from {', '.join(lacking)}. Every node needs credentials of its own: an "
            "instance role, ~/.aws/credentials, or the AWS_* variables set before `ray start`."
        )


def nodes_without(path: Path) -> list[str] | None:
    """The other nodes on which `path` does not exist; None if there is no other node."""
    return _nodes_that_deny(path.exists)


def _nodes_that_deny(question: Callable[[], bool]) -> list[str] | None:
    here = ray.get_runtime_context().get_node_id()
    others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    answers = ask_nodes(partial(_answer, question), others)
    return (
        sorted(f"node {node['NodeManagerAddress']}" for node, yes in answers if not yes) if others else None
    )


def _answer(question: Callable[[], bool]) -> bool:
    try:
        return question()
    except OSError:
        return False


def _is_network_mount(path: Path) -> bool:
    real = path.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if real.is_relative_to(mount.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS)
