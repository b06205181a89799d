"""What both Concept Embedding Models share: a concept is a mix of an active and an inactive embedding."""

import torch
from torch import Tensor


def mixed_embeddings(pairs: Tensor, logits: Tensor, interventions: Tensor | None) -> Tensor:
    """[n, C, e] From `pairs` [n, C, 2e] and `logits` [n, C]. A set concept takes one of its embeddings whole."""
    on = logits.sigmoid()
    if interventions is not None:
        on = torch.where(interventions.isnan(), on, interventions)
    active, inactive = pairs.chunk(2, dim=2)
    return torch.lerp(inactive, active, on.unsqueeze(2).to(pairs.dtype))
