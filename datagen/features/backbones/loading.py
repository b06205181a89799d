"""What image, text and language models share when they are loaded. Importing this does not import torch."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from datagen.common.errors import UserError
from datagen.common.this_machine import ask_gpus

Precision = Literal["float32", "bfloat16", "int8"]

_CPU_INFO = Path("/proc/cpuinfo")
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def best_precision(device: str) -> Precision:
    """bfloat16 where every such device here has instructions for it; emulated, it is slower than float32."""
    if device.startswith("cuda"):
        majors = [capability.partition(".")[0] for capability in ask_gpus("compute_cap")]
        return "bfloat16" if majors and all(m.isdecimal() and int(m) >= 8 for m in majors) else "float32"
    return "bfloat16" if device == "cpu" and _BFLOAT16_FLAGS & cpu_flags() else "float32"


def cpu_flags() -> set[str]:
    """The instruction sets of an x86 processor, on Linux."""
    with suppress(OSError), _CPU_INFO.open() as lines:
        return set(next((line.split() for line in lines if line.startswith("flags")), []))
    return set()


@contextmanager
def explained(problem: str, fix: str) -> Iterator[None]:
    """Turn a library's exception into a `UserError` that quotes its first line."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"{problem} ({type(error).__name__}: {reason}). {fix}") from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def check_trained(what: str, whole: Any, missing: Collection[str], used: Iterable[Any]) -> None:
    """Refuse the model `whole` if its checkpoint is `missing` one of the `used` parameters."""
    needed = set(map(id, used))
    for key, parameter in whole.named_parameters():
        if key in missing and id(parameter) in needed:
            raise UserError(
                f"The weights of {what} lack {key!r}, which would stay random. "
                "Choose a model whose weights match its config."
            )
