"""What a CEM's loss knows about a batch. It is chosen on the host, and reaches the device as one array."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """New samples, and then replayed ones. Each tensor is [n]."""

    new: slice
    replayed: slice | None
    labels: Tensor
    tasks: Tensor
    rows_before: Tensor
    """Each sample's row among the outputs at the end of the last task."""
    is_anchor: Tensor
    """Whether the buffer has a positive and a negative for it."""
    positives: Tensor
    negatives: Tensor
    """Their rows in the buffer."""
    true_concepts: Tensor
    """[n, R]"""

    @staticmethod
    def packed(
        labels: np.ndarray,
        tasks: np.ndarray,
        rows_before: np.ndarray,
        triplets: np.ndarray,
        true_concepts: np.ndarray,
    ) -> np.ndarray:
        """`triplets` [3, n] are `is_anchor`, `positives` and `negatives`."""
        return np.vstack([labels, tasks, rows_before, triplets, true_concepts.T])

    @classmethod
    def unpacked(cls, packed: Tensor, new: int) -> "Batch":
        """From the result of `packed`, and the number of new samples."""
        labels, tasks, rows_before, is_anchor, positives, negatives = packed[:6]
        replayed = slice(new, None) if new < len(labels) else None
        return cls(
            slice(new), replayed, labels, tasks, rows_before, is_anchor, positives, negatives, packed[6:].T
        )
