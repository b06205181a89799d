"""The Hamming triplet loss (eq. 4 and 5) with its two ways of mining."""

import numpy as np
import torch
from torch import Tensor

_TRIPLETS_AT_ONCE = 2**22


def hamming_triplet_loss(
    anchors: Tensor,
    positives: Tensor,
    negatives: Tensor,
    margin: Tensor | float,
    reduction: str,
    used: Tensor | float = 1,
) -> Tensor:
    """Eq. 5 for those of n triplets that are `used`, each part [n, C]. `mean` is over those whose loss is not 0."""
    losses = ((anchors - positives).abs().sum(1) - (anchors - negatives).abs().sum(1) + margin).relu() * used
    return losses.sum() if reduction == "sum" else losses.sum() / (losses > 0).sum().clamp(min=1)


def semi_hard_triplet_loss(
    concepts: Tensor, tasks: Tensor, labels: Tensor, margin: Tensor | float, reduction: str
) -> Tensor:
    """Eq. 5 over all semi-hard triplets among concept probabilities [n, C]; 0 when there is none.

    A triplet lies within one task. It is semi-hard when d(a, p) < d(a, n) < d(a, p) + margin.
    """
    distances = torch.cdist(concepts, concepts, p=1)
    with torch.no_grad():
        same_task, same_label = tasks[:, None] == tasks, labels[:, None] == labels
        itself = torch.eye(len(tasks), dtype=torch.bool, device=tasks.device)
        to_positive = distances.masked_fill(~(same_task & same_label) | itself, torch.inf)
        to_negative = distances.masked_fill(~same_task | same_label, -torch.inf)
        # The sum over triplets is linear in the distances, so the cube need not be differentiated, or kept.
        anchors, counts = max(1, _TRIPLETS_AT_ONCE // distances.numel()), []
        for far, near in zip(to_negative.split(anchors), to_positive.split(anchors), strict=True):
            gaps = far[:, None] - near[..., None]
            mined = ((gaps > 0) & (gaps < margin)).to(distances.dtype)
            counts.append((mined.sum(2), mined.sum(1)))
        as_positive, as_negative = (torch.cat(parts) for parts in zip(*counts, strict=True))
        count = as_positive.sum()
    total = (distances * (as_positive - as_negative)).sum() + margin * count
    return total if reduction == "sum" else total / count.clamp(min=1)


def mine_buffer(
    anchors: np.ndarray, held: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw a positive and a negative from the buffer for each anchor, uniformly within the anchor's task.

    `anchors` and `held` (sorted) give classes as 2 * task + label. Returns positions in `anchors`, and those
    of their positives and negatives in `held`. An anchor is left out if the buffer lacks either.
    """
    wanted = np.stack([anchors, anchors ^ 1])
    starts = np.searchsorted(held, wanted)
    counts = np.searchsorted(held, wanted, side="right") - starts
    usable = np.flatnonzero(counts.all(0))
    positives, negatives = starts[:, usable] + rng.integers(counts[:, usable])
    return usable, positives, negatives


def mine_classes(
    anchors: np.ndarray, held: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`mine_buffer` for the labels of classes. A negative is of any other class."""
    is_same = anchors[:, None] == held
    usable, draws = np.flatnonzero(is_same.any(1) & ~is_same.all(1)), rng.random(is_same.shape)
    return usable, (draws + is_same)[usable].argmax(1), (draws + ~is_same)[usable].argmax(1)
