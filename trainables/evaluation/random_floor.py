"""A control for sparse concept models: how far each class gets with a few random directions of the features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from trainables.samples import Samples

FLOOR_COUNTS = (1, 2, 3, 5, 10, 20, 50)
_ALWAYS_AFFORDED = 10**10
"""Multiplications, which take about a second."""
_BOOKKEEPING = 64
"""Weighing one direction for one class costs as much as so many more features."""
_GAINS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Floor:
    predictions: dict[str, np.ndarray]
    """[scored] For each count of directions a class."""
    skipped: list[int]
    """The counts that would have cost more than the training."""


@dataclass(frozen=True)
class _Moments:
    """Of the training features, at unit length. All are sums over the samples, around their mean."""

    mean: Tensor
    """[d]"""
    shares: Tensor
    """[K] Each class's share of the samples."""
    with_classes: Tensor
    """[K, d] The features' covariances with each class."""
    with_directions: Tensor
    """[d, C] Their covariances with each direction."""


def random_floor(train: Samples, scored: Samples, table: Tensor, rng: np.random.Generator) -> Floor:
    """Predictions by a few of as many random directions as `table` [K, C] has concepts.

    Each class chooses any of them, greedily, and weighs them by least squares on all the training data.
    """
    (classes, concepts), (width,) = table.shape, train.source.shapes["pooled"][0]
    wanted = [count for count in FLOOR_COUNTS if count <= concepts]
    counts = [count for count in wanted if count <= most_directions(len(train), classes, concepts, width)]
    directions = torch.from_numpy(rng.normal(size=(width, concepts))).to(table.device)
    moments = _moments(train, classes, directions)
    batches = moments.with_classes.split(max(1, _GAINS_AT_ONCE // concepts))
    layers = torch.cat([_greedy_layers(batch, directions, moments, counts) for batch in batches], 1)
    predictions = [
        torch.stack([((features - moments.mean) @ layer.T + moments.shares).argmax(1) for layer in layers])
        for features, _ in _unit_features(scored)
    ]
    by_count = zip(map(str, counts), torch.cat(predictions, 1).cpu().numpy(), strict=True)
    return Floor(dict(by_count), wanted[len(counts) :])


def most_directions(samples: int, classes: int, concepts: int, width: int) -> int:
    """How many a class may choose, so that this control costs no more than the training.

    One choice costs as much as scoring the concepts of one image, and a method scores every training image.
    """
    choices = max(samples, _ALWAYS_AFFORDED // (concepts * (width + _BOOKKEEPING)))
    return max(1, choices // classes)


def _unit_features(samples: Samples) -> Iterator[tuple[Tensor, Tensor]]:
    """[n, d] and their labels [n], in chunks."""
    for chunk in samples.reading("pooled").chunks():
        features = normalize(chunk.inputs()["pooled"], dim=1).double()
        yield features, torch.from_numpy(chunk.labels).to(features.device)


def _moments(train: Samples, classes: int, directions: Tensor) -> _Moments:
    width, concepts = directions.shape
    is_narrow = concepts < width  # Projecting each sample is then the cheaper order.
    sums, counts = directions.new_zeros(classes, width), directions.new_zeros(classes)
    products = directions.new_zeros(width, min(width, concepts))
    for features, labels in _unit_features(train):
        products += features.T @ (features @ directions if is_narrow else features)
        sums.index_put_((labels,), features, accumulate=True)
        counts += torch.bincount(labels, minlength=classes)
    mean = sums.sum(0) / len(train)
    products = products if is_narrow else products @ directions
    with_directions = products - len(train) * mean.outer(mean @ directions)
    return _Moments(mean, counts / len(train), sums - counts.outer(mean), with_directions)


def _greedy_layers(
    with_classes: Tensor, directions: Tensor, moments: _Moments, counts: Sequence[int]
) -> Tensor:
    """[counts, k, d] The weights of k classes, after forward selection with positive gains.

    It is `select_greedily`, with its orthogonal basis kept among the d features. That needs no [C, C] matrix.
    """
    variances = (directions * moments.with_directions).sum(0)
    variances = variances + 1e-6 * variances.mean() + 1e-12
    least, left = 1e-9 * variances, with_classes @ directions
    variances, free = variances.repeat(len(left), 1), torch.ones_like(left, dtype=torch.bool)
    basis = left.new_zeros(len(left), counts[-1], len(directions))
    layer, layers = torch.zeros_like(with_classes), []
    for step in range(counts[-1]):
        gains = torch.where(free & (variances > least), left / variances.clamp(min=1e-300).sqrt(), 0)
        gain, best = gains.max(1, keepdim=True)
        helps, earlier = gain > 0, basis[:, :step]
        overlaps = earlier @ moments.with_directions.T[best].mT
        new = directions.T[best[:, 0]] - (overlaps.mT @ earlier)[:, 0]
        basis[:, step] = torch.where(helps, new / variances.gather(1, best).sqrt(), 0)
        column = basis[:, step] @ moments.with_directions
        left, variances = left - gain * column, variances - column.square()
        layer, free = layer + gain * basis[:, step], free.scatter(1, best, False) & helps
        if step + 1 in counts:
            layers.append(layer)
    return torch.stack(layers)
