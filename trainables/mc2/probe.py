"""The linear classifier on the concept neurons (Table 4)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from trainables.mc2.config import Probe
from trainables.parts.disk_rows import DiskRows

_CORRECTED_WEIGHT = 0.3


class LinearProbe(nn.Module):
    """Its weights are buffers: it measures the model, and is no part of it."""

    weight: Tensor
    """[classes, C]"""
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(0, 0))
        self.register_buffer("bias", torch.zeros(0))

    def fits(self, classes: int, concepts: int) -> bool:
        return self.weight.shape == (classes, concepts)

    def forward(self, neurons: Tensor) -> Tensor:
        """Concept logits [n, C] -> class logits [n, classes]"""
        return linear(neurons, self.weight, self.bias)

    def fit(
        self,
        neurons: DiskRows,
        labels: np.ndarray,
        classes: int,
        config: Probe,
        rng: np.random.Generator,
        correct: Callable[[Tensor, np.ndarray], Tensor] | None = None,
    ) -> None:
        """Train from zero on standardised neurons, so that a few epochs suffice whatever their offset and scale.

        With `correct`, from neurons and their rows to neurons, it also learns from each batch so corrected.
        """
        mean, spread = neurons.statistics()
        weight = mean.new_zeros((classes, len(mean)), requires_grad=True)
        bias = mean.new_zeros(classes, requires_grad=True)
        optimizer = torch.optim.Adam([weight, bias], config.lr)
        count = -(-len(labels) // config.batch_size)
        orders = (rng.permutation(len(labels)) for _ in range(config.epochs))
        batches = [rows for order in orders for rows in np.array_split(order, count)]
        with torch.enable_grad():
            for done, rows in enumerate(batches):
                optimizer.param_groups[0]["lr"] = config.lr * (1 - done / len(batches))
                optimizer.zero_grad()
                batch, truth = neurons[rows], torch.from_numpy(labels[rows]).to(mean.device)
                loss = cross_entropy(linear((batch - mean) / spread, weight, bias), truth)
                if correct:
                    logits = linear((correct(batch, rows) - mean) / spread, weight, bias)
                    loss = loss + _CORRECTED_WEIGHT * cross_entropy(logits, truth)
                loss.backward()
                optimizer.step()
        self.weight = weight.detach() / spread
        self.bias = bias.detach() - self.weight @ mean
