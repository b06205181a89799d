"""A matrix with a row for each training sample, which is computed once and read many times."""

import tempfile
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from trainables.parts.scaling import floored


class DiskRows:
    """Float32 rows in a mapped temporary file, which the system keeps in memory only while there is room."""

    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        with tempfile.TemporaryFile() as file:  # The mapping outlives the file's handle.
            self._values = np.memmap(file, np.float32, "w+", shape=(rows, columns))
        self.device, self.columns, self._filled = device, columns, 0

    def __len__(self) -> int:
        return self._filled

    def __getitem__(self, index: np.ndarray | slice | tuple[slice, slice]) -> Tensor:
        return torch.from_numpy(np.asarray(self._values[: self._filled][index])).to(self.device)

    def append(self, rows: Tensor) -> None:
        self._values[self._filled : self._filled + len(rows)] = rows.float().cpu().numpy()
        self._filled += len(rows)

    def slices(self, size: int = 4096) -> Iterator[slice]:
        return (slice(start, start + size) for start in range(0, len(self), size))

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Each column's mean and standard deviation. The latter has a floor, so that it can be divided by."""
        mean = torch.stack([self[rows].sum(0) for rows in self.slices()]).sum(0) / len(self)
        squares = torch.stack([(self[rows] - mean).square().sum(0) for rows in self.slices()]).sum(0)
        return mean, floored((squares / len(self)).sqrt())
