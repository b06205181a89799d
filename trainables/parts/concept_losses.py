"""Losses on concepts. Equation numbers are those of the MC² paper."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity, linear, normalize

Reduction = Literal["mean", "sum"]


def weighted_bce(logits: Tensor, active: Tensor, reduction: Reduction = "mean") -> Tensor:
    """[n] WBCE of appendix A1.1, from `logits` and 0/1 labels `active`, both [n, C].

    An image's active concepts are weighted by its share of inactive ones, and the reverse. `reduction` applies
    within each of the two groups. A label that is NaN is in neither group. With a group empty, the other
    has the whole weight, where the paper's formula would leave the image's labels unused.
    """
    active, inactive = active.nan_to_num(), (1 - active).nan_to_num()
    errors = binary_cross_entropy_with_logits(logits.float(), active, reduction="none")
    concepts, count = (active + inactive).sum(1), active.sum(1)
    on, off = (errors * active).sum(1), (errors * inactive).sum(1)
    if reduction == "mean":
        on, off = on / count.clamp(min=1), off / (concepts - count).clamp(min=1)
    weighted = ((concepts - count) * on + count * off) / concepts.clamp(min=1)
    return torch.where((count > 0) & (count < concepts), weighted, on + off)


def grounding_loss(embeddings: Tensor, anchors: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """[n] Eq. 1: minus the mean cosine between `anchors` [C, a] and the projected `embeddings` [n, C, w].

    The projection is `weight` [a, w] and `bias` [a]. When a > w it is never formed: its length comes from the
    [w, w] Gram matrix, and its product with an anchor from the anchor projected back.
    """
    if weight.shape[0] <= weight.shape[1]:
        return -cosine_similarity(linear(embeddings, weight, bias).float(), anchors, dim=2).mean(1)
    with torch.autocast(embeddings.device.type, enabled=False):  # The terms of the square can nearly cancel.
        embeddings, anchors = embeddings.float(), normalize(anchors, dim=1)
        products = (embeddings * (anchors @ weight)).sum(2) + anchors @ bias
        squares = (linear(embeddings, weight.T @ weight, 2 * bias @ weight) * embeddings).sum(2) + bias @ bias
        return -(products * squares.clamp(min=1e-12).rsqrt()).mean(1)


def cubed_cosine(scores: Tensor, targets: Tensor) -> Tensor:
    """[C] The cosine of each pair of centred, cubed columns of two [n, C] (Oikarinen et al. 2023, eq. 1)."""

    def unit_cubes(columns: Tensor) -> Tensor:
        # Scaled before cubing, as small similarities would fall under the floor of the second division.
        return normalize(normalize(columns - columns.mean(0), dim=0) ** 3, dim=0)

    return (unit_cubes(scores.float()) * unit_cubes(targets.float())).sum(0)
