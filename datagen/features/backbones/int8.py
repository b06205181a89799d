"""A frozen model's linear layers in 8-bit integers, which an x86 CPU multiplies much faster than floats."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from datagen.features.backbones.loading import cpu_flags

_LARGEST = 127
_ZERO = 128
"""The byte that stands for an input of 0. The instructions take unsigned inputs and signed weights."""
_NUMBERS_AT_ONCE = 100_000
"""Rounding goes over its numbers several times, so they should stay in the processor's cache."""


def _steps(rows: Tensor) -> Tensor:
    """[n, 1] What one integer step of each row is worth."""
    return rows.abs().amax(1, keepdim=True).div_(_LARGEST).clamp_(min=1e-30)


def _as_bytes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows as unsigned integers, and their steps."""
    integers, steps = torch.empty_like(rows, dtype=torch.uint8), []
    count = -(-_NUMBERS_AT_ONCE // rows.shape[1])
    for block, rounded in zip(rows.split(count), integers.split(count), strict=True):
        steps.append(_steps(block))
        # The half makes the cast round, and the cast to bytes is much faster by way of int16.
        rounded.copy_((block * steps[-1].reciprocal()).add_(_ZERO + 0.5).to(torch.int16))
    return integers, torch.cat(steps)


class Int8Linear(nn.Module):
    """Each token and each output has a step of its own, so no image depends on the others in its batch.

    Unless `native`, the same integers are multiplied as floats: the result is the same, and no time is saved.
    A CPU without VNNI adds neighbouring products in 16 bits, and `narrow` widens the steps until those fit.
    """

    rounded: Tensor
    """[outputs, inputs] The weights as floats, unless `native`."""
    bias: Tensor

    def __init__(self, layer: nn.Linear, *, native: bool, narrow: bool) -> None:
        super().__init__()
        steps = _steps(layer.weight)
        if narrow:
            pairs = pad(layer.weight, (0, layer.in_features % 2)).unflatten(1, (-1, 2))
            steps = steps.maximum(_steps(pairs.sum(2)))
        integers = (layer.weight / steps).round()
        self.steps, self.zeros = steps[:, 0], torch.zeros(len(steps), dtype=torch.int64)
        self.packed = torch.ops.onednn.qlinear_prepack(integers.to(torch.int8), None) if native else None
        self.register_buffer("rounded", None if native else integers * steps)
        self.register_buffer("bias", torch.zeros(len(steps)) if layer.bias is None else layer.bias.data)

    def forward(self, inputs: Tensor) -> Tensor:
        integers, steps = _as_bytes(inputs.flatten(0, -2))
        products = self._products(integers)
        return torch.addcmul(self.bias, products, steps, out=products).unflatten(0, inputs.shape[:-1])

    def _products(self, integers: Tensor) -> Tensor:
        if self.packed is None:
            return linear(integers.float() - _ZERO, self.rounded)
        return torch.ops.onednn.qlinear_pointwise(
            integers,
            1.0,
            _ZERO,
            self.packed,
            self.steps,
            self.zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )


def round_linear_layers(model: nn.Module, device: torch.device) -> None:
    """Replace each plain linear layer of `model` by an `Int8Linear`. All else stays in float32."""
    flags = cpu_flags() if device.type == "cpu" else set()
    native = "avx2" in flags
    narrow = native and not flags & {"avx512_vnni", "avx_vnni"}
    for path, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            model.set_submodule(path, Int8Linear(layer, native=native, narrow=narrow))
