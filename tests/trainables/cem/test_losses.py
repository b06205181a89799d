import itertools

import numpy as np
import pytest
import torch

from trainables.cem import triplet_loss as losses
from trainables.cem.triplet_loss import hamming_triplet_loss, mine_buffer, semi_hard_triplet_loss


@pytest.mark.parametrize(("reduction", "value", "scale"), [("sum", 3.0, 1), ("mean", 1.5, 0.5)])
def test_given_triplets_by_hand(reduction, value, scale):
    anchors = torch.tensor([[0.5, 0.5], [0.25, 0.5], [0.9, 0.9]], requires_grad=True)
    positives = torch.tensor([[1.0, 1], [1, 0], [1, 1]])
    negatives = torch.tensor([[0.0, 0], [0, 1], [0, 0]])
    # 1 - 1 + 1.25 = 1.25; 1.25 - 0.75 + 1.25 = 1.75; 0.2 - 1.8 + 1.25 < 0.
    loss = hamming_triplet_loss(anchors, positives, negatives, 1.25, reduction)
    loss.backward()
    assert loss.item() == pytest.approx(value)
    assert (anchors.grad / scale).tolist() == [[-2, -2], [-2, 2], [0, 0]]


@pytest.mark.parametrize(("reduction", "value"), [("sum", 0.375), ("mean", 0.1875)])
def test_semi_hard_triplets_by_hand(reduction, value):
    # Anchor 0 has its positive at 0.25 and negatives at 0.625 and 1; anchor 1 at 0.25, 0.375 and 0.75.
    # Anchor 2 has 0.375, 0.625 and 0.375; anchor 3 has 0.375, 1 and 0.75. With the margin 0.375, the gaps
    # 0.125 (anchor 1) and 0.25 (anchor 2) count, and those of exactly 0 and 0.375 do not.
    concepts = torch.tensor([[0.0], [0.25], [0.625], [1.0]])
    loss = semi_hard_triplet_loss(concepts, torch.zeros(4), torch.tensor([0, 0, 1, 1]), 0.375, reduction)
    assert loss.item() == pytest.approx(value)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(("seed", "margin", "cells"), [(0, 0.3, 10**6), (1, 1.0, 1000), (2, 4.0, 1)])
def test_semi_hard_triplets_match_a_triple_loop(seed, margin, cells, reduction, monkeypatch):
    monkeypatch.setattr(losses, "_TRIPLETS_AT_ONCE", cells)
    rng = np.random.default_rng(seed)
    concepts = torch.tensor(rng.random((13, 5)), requires_grad=True)
    tasks, labels = rng.integers(2, size=(2, 13))
    terms = []
    for a, p, n in itertools.permutations(range(13), 3):
        if tasks[a] == tasks[p] == tasks[n] and labels[a] == labels[p] != labels[n]:
            near, far = ((concepts[a] - concepts[other]).abs().sum() for other in (p, n))
            if near < far < near + margin:
                terms.append(near - far + margin)
    expected = sum(terms) / (len(terms) if reduction == "mean" else 1)
    loss = semi_hard_triplet_loss(concepts, torch.tensor(tasks), torch.tensor(labels), margin, reduction)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value, concepts) for value in (loss, expected)))


@pytest.mark.parametrize(
    ("tasks", "labels"), [([0], [0]), ([0, 0, 0], [1, 1, 1]), ([0, 0], [0, 1]), ([0, 0, 1], [0, 0, 1])]
)
def test_no_triplet_gives_zero_and_no_gradient(tasks, labels):
    concepts = torch.tensor([[0.0], [0.1], [0.5]])[: len(tasks)].requires_grad_()
    loss = semi_hard_triplet_loss(concepts, torch.tensor(tasks), torch.tensor(labels), 1, "mean")
    loss.backward()
    assert loss.item() == 0
    assert not concepts.grad.any()


def test_no_given_triplet_gives_zero():
    assert hamming_triplet_loss(*torch.zeros(3, 0, 4), 1, "mean").item() == 0


def test_buffer_triplets_are_uniform_within_the_anchors_task():
    held = np.array([0, 0, 0, 1, 1, 2, 6, 7])
    anchors = np.array([2, 3, 4, 7, *[0] * 3000])
    usable, positives, negatives = mine_buffer(anchors, held, np.random.default_rng(0))
    assert usable.tolist() == list(range(3, 3004))
    assert (positives[0], negatives[0]) == (7, 6)
    assert np.bincount(positives[1:]) / 3000 == pytest.approx([1 / 3] * 3, abs=0.04)
    assert np.bincount(negatives[1:]) / 3000 == pytest.approx([0, 0, 0, 0.5, 0.5], abs=0.04)
