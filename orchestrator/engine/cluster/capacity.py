"""How many CPUs, GPUs and nodes a sweep can count on."""

import itertools
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from orchestrator.engine.cluster.address import resolve_address

Node = dict[str, float]
"""A node's resources, by Ray's names."""


@dataclass(frozen=True)
class Capacity:
    cpus: int
    gpus: int
    nodes: int


def will_embed(address: str | None) -> bool:
    """Whether `ray_session(address)` would start a Ray of its own. It starts nothing."""
    return not ray_is_running() and resolve_address(address) is None


def ray_is_running() -> bool:
    """Whether this process is connected to Ray, without importing it."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def local_capacity() -> Capacity:
    """What this process may use on this machine. It imports neither Ray nor torch."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Capacity(cpus=max(1, int(min(cpus, cgroup_cpus()))), gpus=_visible_gpus(), nodes=1)


def cluster_capacity(nodes: list[Node] | None = None) -> Capacity:
    """The connected cluster as it is now, with these `nodes`, or as large as its autoscaler may make it."""
    nodes, most = nodes or live_nodes(), autoscaler_capacity(bootstrap_file())
    return Capacity(
        cpus=max(int(sum(node.get("CPU", 0) for node in nodes)), most.cpus),
        gpus=max(int(sum(node.get("GPU", 0) for node in nodes)), most.gpus),
        nodes=max(len(nodes), most.nodes),
    )


def live_nodes() -> list[Node]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def bootstrap_file() -> Path:
    return Path.home() / "ray_bootstrap_config.yaml"


def autoscaler_nodes(config_path: Path) -> tuple[list[Node], int]:
    """The head and every worker that a `ray up` configuration may start, and how many workers at once."""
    try:
        config = yaml.safe_load(config_path.read_text())
        types = config["available_node_types"]
        head = types[config["head_node_type"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return [], 0
    limit = config.get("max_workers", 2)
    workers = [
        node_type
        for node_type in types.values()
        for _ in range(min(limit, node_type.get("max_workers", 0 if node_type is head else limit)))
    ]
    return [node_type.get("resources") or {} for node_type in (head, *workers)], limit


def autoscaler_capacity(config_path: Path, *, gpu_nodes: bool = True) -> Capacity:
    """The most of each resource that a `ray up` configuration allows; zeros if there is none to read."""
    nodes, limit = autoscaler_nodes(config_path)
    if not nodes:
        return Capacity(0, 0, 0)
    head, workers = nodes[0], [node for node in nodes[1:] if gpu_nodes or not node.get("GPU")]

    def most(resource: str) -> int:
        amounts = sorted((int(node.get(resource, 0)) for node in workers), reverse=True)
        return int(head.get(resource, 0)) + sum(amounts[:limit])

    return Capacity(cpus=most("CPU"), gpus=most("GPU"), nodes=1 + min(limit, len(workers)))


def cgroup_cpus(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The tightest CPU quota on this process's control group and those above it; infinity without one."""
    groups = [Path()]
    for line in _text(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            path = Path(name.lstrip("/"))
            groups += [path, *path.parents]
    quotas = [float("inf")]
    for group in groups:
        legacy = root / "cpu" / group
        words = _text(root / group / "cpu.max").split()
        words = words or [_text(legacy / "cpu.cfs_quota_us"), _text(legacy / "cpu.cfs_period_us")]
        if len(words) == 2 and all(word.isdigit() for word in words):
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _visible_gpus() -> int:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "":
        return 0
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return 0
    installed = sum(line.startswith("GPU ") for line in listing.stdout.splitlines())
    if visible is None:
        return installed

    def exists(device: str) -> bool:
        return int(device) < installed if device.isdigit() else f"UUID: {device or '?'}" in listing.stdout

    # CUDA ignores everything from the first entry that names no device.
    return len(set(itertools.takewhile(exists, map(str.strip, visible.split(",")))))
