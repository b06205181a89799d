"""Full and linear multi-head attention over a sequence that comes in parts.

A part is [n, tokens, width], or [1, tokens, width] when the whole batch shares it. A shared part is projected once.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, scaled_dot_product_attention

EPSILON = 1e-6
"""Added to linear attention's denominator, as in fast-transformers."""


class Attention(nn.Module):
    """The four projections. Calling it with (`asking`, `parts`) gives [n, tokens, width] for each of `asking`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        for projection in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(projection.weight, gain=0.5**0.5)  # As one [3 width, width] matrix.
        for projection in (self.query, self.key, self.value, self.out):
            nn.init.zeros_(projection.bias)

    def weights(self, asking: Tensor, parts: Sequence[Tensor]) -> Tensor:
        """[n, heads, asking tokens, tokens of the first part] Over all the parts, each row would sum to 1."""
        raise NotImplementedError

    def _by_head(self, tokens: Tensor) -> Tensor:
        """[n, tokens, width] -> [n, heads, tokens, width / heads]"""
        return tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def _joined(self, projection: nn.Linear, parts: Sequence[Tensor]) -> Tensor:
        """[n, heads, all tokens, width / heads]"""
        batch = max(map(len, parts))
        return self._by_head(torch.cat([projection(part).expand(batch, -1, -1) for part in parts], dim=1))


class FullAttention(Attention):
    """Softmax attention (Vaswani et al. 2017, eq. 1)."""

    def forward(self, asking: Sequence[Tensor], parts: Sequence[Tensor]) -> list[Tensor]:
        keys, values = self._joined(self.key, parts), self._joined(self.value, parts)
        outputs = []
        for part in asking:
            queries = self._by_head(self.query(part).expand(len(keys), -1, -1).contiguous())
            mixed = scaled_dot_product_attention(queries, keys, values)
            outputs.append(self.out(mixed.transpose(1, 2).flatten(2)))
        return outputs

    def weights(self, asking: Tensor, parts: Sequence[Tensor]) -> Tensor:
        queries, keys = self._by_head(self.query(asking)), self._joined(self.key, parts)
        return (queries @ keys.mT / keys.shape[3] ** 0.5).softmax(3)[..., : parts[0].shape[1]]


class LinearAttention(Attention):
    """Attention with the feature map φ = elu + 1 (Katharopoulos et al. 2020, eq. 5).

    All that is linear is applied to an image's sums over tokens, not to each token: the value projection and the
    output projection. So values are never formed, and no tensor with a row for each token is split into heads.
    """

    def forward(self, asking: Sequence[Tensor], parts: Sequence[Tensor]) -> list[Tensor]:
        heads, width = self.heads, self.out.in_features
        keys = [_feature_map(self.key(part)) for part in parts]
        totals = reduce(torch.add, [key.sum(1) for key in keys]).unflatten(1, (heads, -1))  # Σ φ(k)
        moments = reduce(torch.add, [k.mT @ part for k, part in zip(keys, parts, strict=True)])  # Σ φ(k) xᵀ
        value, out = self.value.weight.view(heads, -1, width), self.out.weight.view(width, heads, -1)
        memory = torch.einsum("nhkw,hvw->nhkv", moments.unflatten(1, (heads, -1)), value)
        memory = memory + totals[..., None] * self.value.bias.view(heads, 1, -1)  # Σ φ(k) vᵀ
        readout = torch.einsum("nhkv,whv->nhkw", memory, out).flatten(1, 2)  # [n, width, width]
        # Block-diagonal [n, width, heads], so that one product gives every head's denominator.
        blocks = (totals[..., None] * torch.eye(heads, device=totals.device)[:, None]).flatten(1, 2)
        outputs = []
        for part in asking:
            queries = _feature_map(self.query(part))
            scales = (queries @ blocks + EPSILON).reciprocal()
            queries = (queries.unflatten(2, (heads, -1)) * scales[..., None]).flatten(2)
            outputs.append(torch.baddbmm(self.out.bias, queries, readout))
        return outputs

    def weights(self, asking: Tensor, parts: Sequence[Tensor]) -> Tensor:
        queries = _feature_map(self._by_head(self.query(asking)))
        keys = _feature_map(self._joined(self.key, parts))
        denominators = queries @ keys.sum(2)[..., None] + EPSILON
        return queries @ keys[:, :, : parts[0].shape[1]].mT / denominators


class _FeatureMap(torch.autograd.Function):
    """φ = elu + 1. Its derivative is min(φ, 1), so the backward pass needs neither the input nor an exponential."""

    @staticmethod
    def forward(context: Any, projected: Tensor) -> Tensor:
        mapped = elu(projected).add_(1)
        context.save_for_backward(mapped)
        return mapped

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return context.saved_tensors[0].clamp(max=1).mul_(gradient)


_feature_map: Callable[[Tensor], Tensor] = _FeatureMap.apply
