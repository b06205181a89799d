"""Where the images of a class may lie, when only its list of concepts is known."""

import torch
from torch import Tensor

_PENALTY = 0.3
"""Of the kernel ridge, whose kernel is the cosine of two lists."""


def expected_means(lists: Tensor, means: Tensor, is_described: Tensor) -> tuple[Tensor, Tensor]:
    """[described, d] Their expected means; and [others, d], how that guess misses each other class, left out.

    `lists` [K, d] are unit vectors in the image-text space. A mean moves along its list by one factor for all
    classes, and what that leaves is taken from the classes with similar lists.
    """
    known, new = lists[~is_described], lists[is_described]
    centre, usual = means[~is_described].mean(0), known.mean(0)
    known, new, offsets = known - usual, new - usual, means[~is_described] - centre
    factor = ((known * offsets).sum() / (known.square().sum() + 1e-30)).clamp(min=1e-3)
    kernel = known @ known.T
    kernel.diagonal().add_(_PENALTY)
    inverse = torch.linalg.inv(kernel)
    weights = inverse @ (offsets - factor * known)
    return centre + factor * new + new @ known.T @ weights, weights / inverse.diagonal()[:, None]
