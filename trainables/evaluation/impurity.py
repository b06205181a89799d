"""The oracle impurity score (Espinosa Zarlenga et al. 2023): what a concept's logit tells about the others.

The paper fits a small network for each pair of concepts. A logit is one number, so our probe is a histogram of it:
that too finds relations that are not monotonic, and it fits all pairs at once.
"""

from typing import Any

import numpy as np

MOST_CONCEPTS = 1000
"""The cost grows with the square of their number."""
_BINS = 8
_CONCEPTS_AT_ONCE = 64
Counts = tuple[np.ndarray, np.ndarray]
"""[c, bins, C] How many images in each bin have each concept, and how many lack it."""


def oracle_impurity(logits: np.ndarray, labels: np.ndarray) -> float | None:
    """Twice the root mean square gap between two purity matrices: that of the logits, and that of the labels.

    Both are [n, C], and a label below 0 is unknown. The probes learn from every other image, and are scored on the
    rest. None if no concept is both present and absent in both halves.
    """
    halves = labels[0::2], labels[1::2]
    usable = np.all([(half == value).any(0) for half in halves for value in (0, 1)], axis=0)
    if not usable.any():
        return None
    logits, labels = logits[:, usable].astype(np.float32), labels[:, usable]
    learned, oracle = purity_matrix(_binned(logits), labels), purity_matrix(labels, labels)
    return float(2 * np.sqrt(np.nanmean((learned - oracle) ** 2)))


def _binned(logits: np.ndarray) -> np.ndarray:
    """[n, C] Bins of equal size on each side of 0, so that a rare concept's images keep bins of their own."""
    shares, bins = np.arange(1, _BINS // 2) / (_BINS // 2), np.empty(logits.shape, np.int8)
    for concept, column in enumerate(np.ascontiguousarray(logits.T)):
        fitted = column[0::2]
        sides = (side for side in (fitted[fitted <= 0], fitted[fitted > 0]) if len(side))
        edges = np.sort([0, *(edge for side in sides for edge in np.quantile(side, shares))])
        bins[:, concept] = edges.searchsorted(column)
    return bins


def purity_matrix(bins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[C, C] The AUC with which concept i's bin tells concept j's label. A bin or label below 0 is left out."""
    from scipy.sparse import csr_array  # Slow to import, and stored metrics do not need it.

    values, rows = np.arange(bins.max() + 1), []
    present, unknown = (
        [csr_array(mask[half::2].T, dtype=np.float32) for half in (0, 1)]
        for mask in (labels == 1, labels < 0)
    )
    for start in range(0, bins.shape[1], _CONCEPTS_AT_ONCE):
        members = (bins[:, start : start + _CONCEPTS_AT_ONCE, None] == values).astype(np.float32)
        rows.append(_areas(*(_counts(members[half::2], present[half], unknown[half]) for half in (0, 1))))
    return np.concatenate(rows)


def _counts(members: np.ndarray, present: Any, unknown: Any) -> Counts:
    """From the images' bins [n, c, bins] and two sparse masks [C, n]. The rest are absent."""
    flat = members.reshape(len(members), -1)
    having, open_ = ((mask @ flat).T.reshape(*members.shape[1:], -1) for mask in (present, unknown))
    return having, members.sum(0)[..., None] - having - open_


def _areas(fitted: Counts, scored: Counts) -> np.ndarray:
    """[c, C] The AUC of ranking the `scored` images by their bin's rate among the `fitted` ones."""
    present, absent = fitted
    # One more image at the overall rate keeps a bin with few images from the extremes.
    overall = present.sum(1, keepdims=True) / np.maximum((present + absent).sum(1, keepdims=True), 1)
    rates = (present + overall) / (present + absent + 1)
    present, absent = scored
    wins = (np.sign(rates[:, :, None] - rates[:, None]) + 1) / 2
    pairs = present.sum(1) * absent.sum(1)
    return np.einsum("iabj,iaj,ibj->ij", wins, present, absent) / np.where(pairs > 0, pairs, np.nan)
