from math import log

import pytest
import torch

from trainables.parts.concept_losses import cubed_cosine, grounding_loss, weighted_bce


def test_weighted_bce_by_hand():
    logits = torch.tensor([[0.8, 0.5, 0.25, 0.1]]).logit()
    active, on, off = torch.tensor([[1.0, 0, 0, 0]]), -log(0.8), -log(0.5 * 0.75 * 0.9)
    assert weighted_bce(logits, active).item() == pytest.approx(3 / 4 * on + 1 / 4 * off / 3)
    assert weighted_bce(logits, active, "sum").item() == pytest.approx(3 / 4 * on + 1 / 4 * off)


def test_weighted_bce_counts_the_labels_of_an_image_that_has_only_one_kind():
    labels = torch.tensor([[1.0, 1], [0, 0], [1, torch.nan]])
    losses = weighted_bce(torch.full((3, 2), 0.8).logit(), labels)
    assert losses.tolist() == pytest.approx([-log(0.8), -log(0.2), -log(0.8)])


@pytest.mark.parametrize("anchor_width", [2, 3], ids=["projected", "through the Gram matrix"])
def test_grounding_loss_by_hand(anchor_width):
    weight, bias = torch.tensor([[2.0, 0], [0, 1], [0, 0]]), torch.tensor([1.0, 0, 0])
    anchors = torch.tensor([[7.0, 0, 0], [0, 2, 0]])[:, :anchor_width]
    embeddings = torch.tensor([[[1.0, 4], [2, -12]]])  # Projected: (3, 4) and (5, -12).
    loss = grounding_loss(embeddings, anchors, weight[:anchor_width], bias[:anchor_width])
    assert loss.item() == pytest.approx(-(3 / 5 - 12 / 13) / 2)


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_cubed_cosine_by_hand(scale):
    scores, targets = torch.tensor([[4.0], [5], [6]]), torch.tensor([[0.0], [0], [3]])
    # Centred and cubed: (-1, 0, 1) and (-1, -1, 8).
    assert cubed_cosine(scores, scale * targets).item() == pytest.approx(9 / (2 * 66) ** 0.5)
