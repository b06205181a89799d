"""The workers that train one model together.

Every worker holds the whole batch's annotations and reads the features of its own rows. Outputs are gathered,
so all compute the same loss of the whole batch, and all keep the same model and the same replay buffer.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from datagen.common.errors import LostWorkerError

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerGroup:
    """This worker's place among `size`. With one worker, every operation is the identity."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "WorkerGroup":
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    @property
    def leads(self) -> bool:
        """Whether this is the one worker that writes."""
        return self.rank == 0

    def rows(self, total: int) -> np.ndarray:
        """This worker's rows of a batch. All get equally many: the last row is repeated as padding."""
        share = -(-total // self.size)
        return np.arange(self.rank * share, (self.rank + 1) * share).clip(max=total - 1)

    def local(self, whole: Tensor) -> Tensor:
        return whole if self.size == 1 else whole[torch.from_numpy(self.rows(len(whole)))]

    def gather(self, rows: Tensor, total: int) -> Tensor:
        """All workers' `rows` in order, without the padding."""
        return rows if self.size == 1 else _Gather.apply(rows, self)[:total]

    def average_gradients(self, parameters: Sequence[nn.Parameter]) -> None:
        """All workers ran the same graph, so the same parameters lack a gradient everywhere."""
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if self.size == 1 or not gradients:
            return
        flat = torch.cat([gradient.reshape(-1) for gradient in gradients])
        with _talking():
            dist.all_reduce(flat)
        flat /= self.size
        for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view_as(gradient))

    def collect(self, value: T) -> list[T]:
        """Every worker's `value`, by rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        with _talking():
            dist.all_gather_object(values, value)
        return values

    def agree(self, value: T) -> T:
        """The leader's `value`."""
        return self.collect(value)[0]


ALONE = WorkerGroup()
"""A run on one worker."""


@contextmanager
def _talking() -> Iterator[None]:
    """torch reports a lost worker as a RuntimeError, which could not be told from a fault in a method."""
    try:
        yield
    except RuntimeError as error:
        raise LostWorkerError(f"it lost one of its workers ({error})") from None


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, worker_group: WorkerGroup) -> Tensor:
        context.worker_group = worker_group
        parts = [
            torch.empty_like(rows, memory_format=torch.contiguous_format) for _ in range(worker_group.size)
        ]
        with _talking():
            dist.all_gather(parts, rows.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # Each worker owns its rows' gradient, and these must add up, although gradients are averaged.
        worker_group = context.worker_group
        return gradient.chunk(worker_group.size)[worker_group.rank] * worker_group.size, None
