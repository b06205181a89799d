"""Ridge regression on very wide features, which arrive in parts."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from trainables.parts.known_labels import known_alike

ROWS_AT_ONCE = 4096
"""How many samples to add at a time. A root has fewer rows, since each call goes over all of them."""
_COLUMNS_AT_ONCE = 512
_LEAST_PENALTY = 1e-4
"""Of a Gram matrix, as a share of its mean diagonal. Rounding to float32 would outweigh a smaller one."""


class RunningRidge(nn.Module):
    """It gives the fit to all rows so far, from their Gram matrix or, while they are few, from its square root.

    The root has no more rows than there were samples. For 2,000 samples of 10,000 features that is a fifth of
    the Gram matrix's memory, and a system with a hundredth of the work.
    """

    root: Tensor
    """[r, width] R, where RᵀR = XᵀX. It has no rows once there is a `gram`."""
    gram: Tensor | None
    """[width, width] XᵀX"""
    targets: Tensor
    """[r, outputs] T, where RᵀT = XᵀY; or beside a `gram`, XᵀY itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("root", torch.zeros(0, width))
        self.register_buffer("gram", None)
        self.register_buffer("targets", torch.zeros(0, 0))
        self.register_load_state_dict_pre_hook(_make_room_for_gram)

    @property
    def precision(self) -> torch.dtype:
        """That in which `solve` works."""
        return torch.float64 if self.gram is None else self.gram.dtype

    def bytes_after(self, samples: int, outputs: int) -> int:
        width = self.root.shape[1]
        rows = width if samples >= ROWS_AT_ONCE else min(samples, width)
        return rows * (width + outputs) * self.root.element_size()

    def add(self, features: Tensor, targets: Tensor) -> None:
        """Features [n, width] and targets [n, outputs]. A new output was 0 for all earlier rows."""
        width, earlier = self.root.shape[1], self._targets_like(targets)
        if self.gram is None and min(len(self.root) + len(features), width) >= ROWS_AT_ONCE:
            self.gram, earlier = _add_gram(features.new_zeros(width, width), self.root), self.root.T @ earlier
            self.root = self.root.new_zeros(0, width)
        if self.gram is not None:
            _add_gram(self.gram, features)
            self.targets = earlier.addmm(features.T, targets)
            return
        rows = torch.cat([torch.cat([self.root, earlier], 1), torch.cat([features, targets], 1)])
        triangle = torch.linalg.qr(rows, mode="r").R[:width]
        self.root, self.targets = triangle[:, :width].contiguous(), triangle[:, width:].contiguous()

    def solve(self, penalty: float) -> Tensor:
        """[width, outputs] (XᵀX + penalty I)⁻¹ XᵀY"""
        if self.gram is None:
            return ridge_path(self.root.double(), self.targets)(penalty)
        return _solved(self.gram, penalty, self.targets)

    def solve_with(self, features: Tensor, targets: Tensor, penalty: float) -> Tensor:
        """`solve` with more rows, which are not kept. An output is fitted without the rows where it is NaN."""
        if not len(features):
            return self.solve(penalty)
        earlier = self._targets_like(targets).double()
        if self.gram is not None:
            before, penalty = (self.gram.double(), earlier), _above_rounding(penalty, self.gram)
            return _by_gram(features.double(), targets.double(), penalty, before).float()
        rows, targets = torch.cat([self.root, features]).double(), torch.cat([earlier, targets.double()])
        fit = _by_kernel if len(rows) < rows.shape[1] else _by_gram
        return fit(rows, targets, penalty).float()

    def _targets_like(self, new: Tensor) -> Tensor:
        return pad(self.targets, (0, new.shape[1] - self.targets.shape[1]))


def _make_room_for_gram(ridge: RunningRidge, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    stored = state.get(f"{prefix}gram")
    ridge.gram = None if stored is None else ridge.root.new_empty(stored.shape)


def ridge_path(rows: Tensor, targets: Tensor) -> Callable[[float], Tensor]:
    """The weight [width, outputs] as a function of the penalty, for a few `rows` [n, width], in their precision."""
    kernel = _add_gram(rows.new_zeros(len(rows), len(rows)), rows.T)

    def weight(penalty: float) -> Tensor:
        # For a few outputs, MKL takes thirty times as long over the product that needs no transposing.
        return (_solved(kernel, penalty, targets.to(rows)).T @ rows).T.float().contiguous()

    return weight


def _add_gram(gram: Tensor, rows: Tensor) -> Tensor:
    """Add rowsᵀ rows to the symmetric `gram`, in place. Only half of it is multiplied out."""
    for start in range(0, len(gram), _COLUMNS_AT_ONCE):
        end = start + _COLUMNS_AT_ONCE
        gram[start:end, :end].addmm_(rows[:, start:end].T, rows[:, :end])
        gram[:start, start:end] = gram[start:end, :start].T
    return gram


def _above_rounding(penalty: float, gram: Tensor) -> float:
    if gram.dtype == torch.float64:
        return penalty
    return max(penalty, _LEAST_PENALTY * gram.diagonal().mean().item())


def _solved(gram: Tensor, penalty: float, targets: Tensor) -> Tensor:
    """(`gram` + `penalty` I)⁻¹ `targets`. Cholesky's method takes half the time, but rounding can make it fail."""

    def system() -> Tensor:
        copy = gram.clone().T  # LAPACK works in place on columns, and the matrix is symmetric.
        copy.diagonal().add_(_above_rounding(penalty, gram))
        return copy

    root, failed = system(), gram.new_zeros((), dtype=torch.int32)
    torch.linalg.cholesky_ex(root, out=(root, failed))
    if failed:
        return torch.linalg.solve(system(), targets)
    half = torch.linalg.solve_triangular(root, targets, upper=False)
    return torch.linalg.solve_triangular(root.T, half, upper=True)


def _by_kernel(rows: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The smaller systems where there are fewer rows than features."""
    kernel, coefficients = rows @ rows.T, torch.zeros_like(targets)
    kernel.diagonal().add_(penalty)
    for known, outputs in known_alike(targets):
        solved = torch.linalg.solve(kernel[known][:, known], targets[known][:, outputs])
        coefficients[known[:, None] & outputs] = solved.flatten()
    return rows.T @ coefficients


def _by_gram(
    rows: Tensor, targets: Tensor, penalty: float, before: tuple[Tensor | float, Tensor | float] = (0, 0)
) -> Tensor:
    """`before` holds XᵀX and XᵀY of earlier rows."""
    gram, weight = rows.T @ rows + before[0], rows.T @ targets.nan_to_num() + before[1]
    gram.diagonal().add_(penalty)
    for known, outputs in known_alike(targets):
        unknown = rows[~known]
        weight[:, outputs] = torch.linalg.solve(gram - unknown.T @ unknown, weight[:, outputs])
    return weight
