"""What a worker checks before its first work: that it has the driver's versions, and a GPU that torch can use."""

import gc
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib import metadata

from datagen.common.errors import UserError

DRIVER_VERSIONS = "ORCHESTRATOR_DRIVER_VERSIONS"
"""The variable in which a cluster's workers get the driver's `versions`."""
GARBAGE_THRESHOLD = 100_000
_PACKAGES = (
    *("torch", "torchvision", "timm", "transformers", "tokenizers", "sentencepiece", "safetensors"),
    *("numpy", "scipy", "pillow", "pyarrow", "pydantic", "pyswip"),
)
_LEAST_DRIVER = {"12": 525, "13": 580}
"""By CUDA's major version, from NVIDIA's release notes."""


def versions() -> dict[str, str]:
    """Of the packages that decide numbers or bytes. Builds of one release, as for the CPU and CUDA, count alike."""
    found = {}
    for package in _PACKAGES:
        try:
            found[package] = metadata.version(package).partition("+")[0]
        except metadata.PackageNotFoundError:
            found[package] = "none"
    return found


def check_versions(driver: dict[str, str], node: dict[str, str], name: str) -> None:
    if differing := [
        f"{key} {node.get(key)}, not {driver[key]}" for key in driver if node.get(key) != driver[key]
    ]:
        raise UserError(
            f"The node {name} differs from the driver: it has {'; '.join(differing)}. Install the same versions "
            "on both: `bash scripts/setup.sh python .` takes them from requirements.lock."
        )


def ask_gpus(field: str) -> list[str]:
    """One of nvidia-smi's fields for each GPU of this machine; nothing without a working driver."""
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []


def gpu_problem() -> str | None:
    """Why torch cannot run on this process's first GPU, and the fix."""
    import torch

    cuda = torch.version.cuda
    if not (cuda or torch.version.hip):
        return "this is a build of torch without CUDA. Install another: TORCH=cuda bash scripts/setup.sh python ."
    if not torch.cuda.is_available():
        driver, least = (
            next(iter(ask_gpus("driver_version")), None),
            _LEAST_DRIVER.get(str(cuda).split(".")[0], 0),
        )
        if driver and int(driver.split(".")[0]) < least:
            return (
                f"its NVIDIA driver is {driver}, and this torch, for CUDA {cuda}, needs {least}. Upgrade the "
                "driver, or install the same release of torch for an older CUDA."
            )
        return "torch finds no CUDA device. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES there."
    built = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    major, minor = torch.cuda.get_device_capability()
    if 10 * major + minor < min(built, default=0):
        return (
            f"its {torch.cuda.get_device_name()} has compute capability {major}.{minor}, and this torch needs "
            f"{min(built) / 10}. Use a newer GPU, or install the same release of torch for an older CUDA."
        )
    return None


@cache
def prepare_node(gpu: bool) -> None:
    """Refuse a node that cannot work as the others do. On a GPU, ask for true float32 and kernels that repeat."""
    name = socket.gethostname()
    check_versions(json.loads(os.environ.get(DRIVER_VERSIONS, "{}")), versions(), name)
    if not gpu:
        return
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    if problem := gpu_problem():
        raise UserError(f"The GPU of {name} cannot be used: {problem} To do without GPUs, give --set gpus=0.")
    # Since Ampere, convolutions would otherwise round float32 to TF32's ten bits.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def strictly_if_possible(work: Callable[[], None]) -> None:
    """Do `work` with kernels that repeat their results. If torch lacks one, do it again with those that there are.

    While torch may merely warn, it keeps attention's faster backward pass, which does not repeat.
    """
    import torch

    before = (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
    try:
        torch.use_deterministic_algorithms(True)
        try:
            return work()
        except RuntimeError as error:
            if "does not have a deterministic implementation" not in str(error):
                raise
        torch.use_deterministic_algorithms(True, warn_only=True)
        return work()
    finally:
        torch.use_deterministic_algorithms(before[0], warn_only=before[1])


def available_memory() -> int:
    """In bytes. A Slurm job may use only what it asked for, however much its machine has."""
    import psutil

    for_each_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    granted = int(os.environ.get("SLURM_MEM_PER_NODE", for_each_cpu)) * 2**20
    return min(psutil.virtual_memory().available, granted or sys.maxsize)


def collect_garbage_less_often() -> None:
    """For our own processes. At the usual rate, collecting takes an eighth of the time to import torch and Ray."""
    gc.set_threshold(GARBAGE_THRESHOLD)
