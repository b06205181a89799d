"""Ridge regression on very wide features, which arrive in parts."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

ROWS_AT_ONCE = 4096
"""How many samples to add at a time. Each call goes over the whole root."""


class RunningRidge(nn.Module):
    """It gives exactly the fit to all rows so far, from a square root of their Gram matrix.

    The root has no more rows than there were samples. For 2,000 samples of 10,000 features that is a fifth of
    the Gram matrix's memory, and a system with a hundredth of the work.
    """

    root: Tensor
    """[r, width] R, where RᵀR = XᵀX."""
    targets: Tensor
    """[r, outputs] T, where RᵀT = XᵀY."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("root", torch.zeros(0, width))
        self.register_buffer("targets", torch.zeros(0, 0))

    def bytes_after(self, samples: int, outputs: int) -> int:
        width = self.root.shape[1]
        return min(samples, width) * (width + outputs) * self.root.element_size()

    def add(self, features: Tensor, targets: Tensor) -> None:
        """Features [n, width] and targets [n, outputs]. A new output was 0 for all earlier rows."""
        width, earlier = self.root.shape[1], pad(self.targets, (0, targets.shape[1] - self.targets.shape[1]))
        rows = torch.cat([torch.cat([self.root, earlier], 1), torch.cat([features, targets], 1)])
        triangle = torch.linalg.qr(rows, mode="r").R[:width]
        self.root, self.targets = triangle[:, :width].contiguous(), triangle[:, width:].contiguous()

    def solve(self, penalty: float) -> Tensor:
        """[width, outputs] (XᵀX + penalty I)⁻¹ XᵀY"""
        root = self.root.double()
        kernel = root @ root.T
        kernel.diagonal().add_(penalty)
        return (root.T @ torch.linalg.solve(kernel, self.targets.double())).float()
