"""How far a set concept's embedding must move for a correction to count.

Attention spreads the evidence for a class over every concept's embedding, active or not. Means lose that evidence:
with all concepts at their means, only the few active ones tell classes apart, and the mean logit of each class
outweighs them. So the step from a concept's overall mean to its mean in the set state is multiplied by one number.
"""

import torch
from torch import Tensor

_FACTORS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16)


def fit_gain(observed: Tensor, corrected: Tensor, shares: Tensor) -> Tensor:
    """The gain, 1 or more, from training data.

    `observed` [K, K] holds the mean logits of each class's images, and `corrected` [K, K] its logits with every
    concept at its plain mean. `shares` [K] are the classes' frequencies. The gain is the least-squares scale from
    `corrected` to `observed`, or the smallest of a few multiples of it that gets the most classes right.
    """
    base = shares @ observed
    signal, wanted = (part - part.mean(1, keepdim=True) for part in (corrected - base, observed - base))
    scale = ((signal * wanted).sum() / signal.square().sum().clamp(min=1e-12)).clamp(min=1)
    gains = scale * scale.new_tensor(_FACTORS)
    choices = (base + gains[:, None, None] * signal).argmax(2)
    return gains[(choices == torch.arange(len(base), device=base.device)).sum(1).argmax()]
