"""Ridge regression on very wide features, which arrive in parts."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from trainables.parts.known_labels import known_alike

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

    def solve_with(self, features: Tensor, targets: Tensor, penalty: float) -> Tensor:
        """`solve` with more rows, which are not kept. An output is fitted without the rows where it is NaN."""
        if not len(features):
            return self.solve(penalty)
        earlier = pad(self.targets, (0, targets.shape[1] - self.targets.shape[1]))
        rows, targets = torch.cat([self.root, features]).double(), torch.cat([earlier, targets]).double()
        fit = _by_kernel if len(rows) < rows.shape[1] else _by_gram
        return fit(rows, targets, penalty).float()


def _by_kernel(rows: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The smaller systems where there are fewer rows than features."""
    kernel, coefficients = rows @ rows.T, torch.zeros_like(targets)
    kernel.diagonal().add_(penalty)
    for known, outputs in known_alike(targets):
        solved = torch.linalg.solve(kernel[known][:, known], targets[known][:, outputs])
        coefficients[known[:, None] & outputs] = solved.flatten()
    return rows.T @ coefficients


def _by_gram(rows: Tensor, targets: Tensor, penalty: float) -> Tensor:
    gram, weight = rows.T @ rows, rows.T @ targets.nan_to_num()
    gram.diagonal().add_(penalty)
    for known, outputs in known_alike(targets):
        unknown = rows[~known]
        weight[:, outputs] = torch.linalg.solve(gram - unknown.T @ unknown, weight[:, outputs])
    return weight
