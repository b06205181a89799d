"""What a forward pass leaves behind, and the features that a spec takes from it."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from datagen.common.errors import UserError
from datagen.features.backbones.spec import Backbone


@dataclass(frozen=True)
class Layer:
    """The output of one stage or block."""

    grid: Tensor
    """[n, d, h, w]"""
    class_token: Tensor | None = None
    """[n, d]"""

    @classmethod
    def of(cls, output: Tensor, prefix: int = 0) -> "Layer":
        """A float32 copy of a map [n, d, h, w], or of a sequence [n, prefix + h * w, d] with h = w."""
        output = output.to(torch.float32, copy=True)
        if output.ndim == 4:
            return cls(output)
        side = math.isqrt(output.shape[1] - prefix)
        grid = output[:, prefix:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return cls(grid, output[:, 0] if prefix else None)


@dataclass
class Activations:
    """One batch's activations. Only `taps` is filled when the pass stopped early."""

    taps: dict[int, Layer] = field(default_factory=dict)
    last: Layer | None = None
    """The final map, after the model's closing normalisation."""
    pooled: Tensor | None = None
    """[n, d]"""


def select(spec: Backbone, activations: Activations) -> dict[str, Tensor]:
    """`pooled`, float32 [n, d], and if the spec asks, `tokens`, float16 [n, 1 + side², d].

    With taps, `pooled` runs through the taps in the spec's order, and through its pools within each tap.
    """
    if spec.taps:
        grids = [activations.taps[tap].grid for tap in spec.taps]
        parts = [g.mean((2, 3)) if pool == "avg" else g.amax((2, 3)) for g in grids for pool in spec.pool]
        features = {"pooled": torch.cat(parts, dim=1)}
    else:
        assert activations.pooled is not None
        features = {"pooled": activations.pooled.float()}
    if spec.tokens:
        layer = activations.taps[max(spec.taps)] if spec.taps else activations.last
        features["tokens"] = _tokens(spec, layer)
    return features


def _tokens(spec: Backbone, layer: Layer | None) -> Tensor:
    if layer is None:
        raise UserError(f"`tokens`: the backbone {spec.name!r} gives no spatial map. Set `tokens` to 0.")
    grid, side = layer.grid, min(layer.grid.shape[2:])
    first = grid.mean((2, 3)) if layer.class_token is None else layer.class_token
    if spec.tokens != "all":
        if spec.tokens > side:
            raise UserError(
                f"`tokens` is {spec.tokens}, but the grid of {spec.name!r} is only {side} a side at this "
                f"size. Give at most {side}, or raise `size`."
            )
        grid = F.adaptive_avg_pool2d(grid, spec.tokens)
    tokens = torch.cat([first[:, None], grid.flatten(2).transpose(1, 2)], dim=1)
    limit = torch.finfo(torch.float16).max
    return tokens.clamp(-limit, limit).half()
