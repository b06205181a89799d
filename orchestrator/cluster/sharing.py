"""Whether all nodes of a cluster see the same folder."""

import uuid
from pathlib import Path

import psutil
import ray

from datagen.errors import UserError
from datagen.storage.folder import Folder

_NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "fuse", "wekafs", "panfs")


def this_node() -> dict[str, str]:
    """A label selector for the driver's node."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def check_shared(folder: Folder, flag: str, variable: str) -> None:
    """Refuse a local folder that another node lacks. With no other node up yet, its file system must tell."""
    if not folder.is_local:
        return
    probe = f".shared-{uuid.uuid4().hex}"
    folder.write(probe, b"")
    try:
        lacking = nodes_without(folder.local_path / probe)
    finally:
        folder.delete(probe)
    if lacking is None and not _is_network_mount(folder.local_path):
        lacking = ["the nodes that the autoscaler will add"]
    if lacking:
        raise UserError(
            f"{folder} is not shared with {', '.join(lacking)}. Give {flag} an s3:// path or a folder that every "
            f"node mounts at the same place, or set {variable} to one."
        )


def nodes_without(path: Path) -> list[str] | None:
    """The other nodes on which `path` does not exist; None if there is no other node."""
    here = ray.get_runtime_context().get_node_id()
    others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    exists = ray.remote(num_cpus=0)(_exists)
    asked = [
        exists.options(label_selector={"ray.io/node-id": node["NodeID"]}).remote(path) for node in others
    ]
    lacking = [
        f"node {node['NodeManagerAddress']}"
        for node, found in zip(others, ray.get(asked), strict=True)
        if not found
    ]
    return lacking if others else None


def _exists(path: Path) -> bool:
    return path.exists()


def _is_network_mount(path: Path) -> bool:
    mounts = [
        mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)
    ]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS)
