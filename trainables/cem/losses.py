"""The Hamming triplet loss (eq. 4 and 5) with its two ways of mining, and the losses that shape concepts."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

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


# The CEM paper lacks the losses below. Each has the weight 0 by default.
def tied_errors(concepts: Tensor, tasks: Tensor, labels: Tensor) -> Tensor:
    """[n] The BCE between concept t of logits [n, C] and the label of a sample of task t.

    Tasks from C on have no concept of their own, and give 0: sharing one would ask it to mean two things.
    """
    count = concepts.shape[1]
    own = concepts.gather(1, tasks.clamp(max=count - 1)[:, None]).squeeze(1)
    return binary_cross_entropy_with_logits(own, labels.float(), reduction="none") * (tasks < count)


def supervised_loss(concepts: Tensor, true: Tensor) -> Tensor:
    """The BCE between logits [n, C] and 0/1 concepts [n, R], over the first min(C, R) of both. -1 adds nothing."""
    count = min(concepts.shape[1], true.shape[1])
    labels = true[:, :count].to(concepts)
    return binary_cross_entropy_with_logits(
        concepts[:, :count], labels.clamp(min=0), (labels >= 0).to(labels)
    )


def indecision(on: Tensor) -> Tensor:
    """1 when all probabilities are 0.5, and 0 when all are 0 or 1."""
    return (4 * on * (1 - on)).mean()


def redundancy(concepts: Tensor) -> Tensor:
    """The mean squared correlation between different columns of [n, C]."""
    count, units = concepts.shape[1], normalize(concepts - concepts.mean(0), dim=0)
    return torch.triu(units.T @ units, diagonal=1).square().sum() / max(1, count * (count - 1) // 2)
