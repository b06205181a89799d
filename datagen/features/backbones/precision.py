"""The fastest number format that a device computes natively."""

from pathlib import Path
from typing import Literal

Precision = Literal["float32", "bfloat16"]

_CPU_INFO = Path("/proc/cpuinfo")
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def best_precision(device: str) -> Precision:
    """bfloat16 where `device` has instructions for it; emulated, it is several times slower than float32.

    Only a CUDA device makes this import torch.
    """
    if device.startswith("cuda"):
        import torch

        native = torch.cuda.is_available() and torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device == "cpu" and not _BFLOAT16_FLAGS.isdisjoint(_cpu_flags())
    return "bfloat16" if native else "float32"


def _cpu_flags() -> list[str]:
    try:
        with _CPU_INFO.open() as lines:
            return next((line.split() for line in lines if line.startswith("flags")), [])
    except OSError:
        return []
