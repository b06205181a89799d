"""A linear layer whose large products run in oneDNN on AMD's CPUs.

torch gives float32 products to MKL, which leaves an AMD processor's widest instructions unused.
On Intel's, oneDNN is no faster.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_LEAST_WEIGHTS = 2**16


class WideLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        # Within a stack the weight is no parameter, and torch batches the plain product.
        wide = isinstance(self.weight, nn.Parameter) and self.weight.numel() >= _LEAST_WEIGHTS
        if wide and input.is_cpu and len(input) and _faster() and not torch.is_autocast_enabled("cpu"):
            return _Product.apply(input, self.weight, self.bias)
        return super().forward(input)


@cache
def _faster() -> bool:
    name = torch.cpu.get_capabilities()["cpu_name"] if hasattr(torch.cpu, "get_capabilities") else ""
    is_wide = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_wide and name.startswith("AMD")


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        rows, weight = context.saved_tensors
        of_rows = gradient @ weight if context.needs_input_grad[0] else None
        return of_rows, _product(gradient.T, rows.T), gradient.sum(0)
