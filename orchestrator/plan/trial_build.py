"""Building a model to learn its sizes, without taking the memory of a large one."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

Built = TypeVar("Built")
_SMALL_BYTES = 10**8
"""Up to this, real tensors are quicker than loading torch's rules for shapes."""
_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn}
_NEW_LIKE = {Tensor.new_empty, Tensor.new_zeros, Tensor.new_ones, Tensor.new_full}


class TooLargeError(Exception):
    pass


def built_within(build: Callable[[], Built], most_bytes: int) -> Built:
    """The result of `build`. If its tensors are large, they have shapes and no content.

    A constructor that reads its tensors' values needs real ones. Beyond `most_bytes`, that is a `TooLargeError`.
    """
    with suppress(TooLargeError, RuntimeError), _Limit(_SMALL_BYTES):  # torch's error for no memory.
        return build()
    with suppress(RuntimeError, TypeError), torch.device("meta"):
        return build()
    with _Limit(most_bytes):
        return build()


class _Limit(TorchFunctionMode):
    """Works out the size of each new tensor before it takes any memory."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._left = most_bytes

    def __torch_function__(
        self, func: Callable[..., Any], _: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        self._left -= _new_numbers(func, args, kwargs) * (kwargs.get("dtype") or torch.float32).itemsize
        if self._left < 0:
            raise TooLargeError
        return func(*args, **kwargs)


def _new_numbers(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> int:
    if func is torch.eye:
        return args[0] * args[-1]
    if func is torch.nn.functional.pad:
        sides, widths = args[0].shape[::-1], args[1]
        return math.prod(side + sum(widths[2 * axis : 2 * axis + 2]) for axis, side in enumerate(sides))
    if func not in _FACTORIES and func not in _NEW_LIKE:
        return 0
    sizes = args[1:] if func in _NEW_LIKE else args
    return math.prod(
        sizes[0] if sizes and isinstance(sizes[0], Sequence) else sizes or kwargs.get("size", ())
    )
