import math

import pytest
import torch

from datagen.common.errors import UserError
from trainables.registry import build_method, method_class
from trainables.task import Vocabulary


def test_the_first_logits_from_cosines_by_hand():
    method = build_method("labo", {"similarity": "cosine"}, {"pooled": (2,), "text": (2,)}, seed=0)
    method.grow(Vocabulary("classes", ("a", "b"), ("x", "y"), torch.eye(2), torch.eye(2), 2 * torch.eye(2)))
    own = math.e / (math.e + 1)
    expected = [100 * (0.6 * own + 0.8 * (1 - own)), 100 * (0.8 * own + 0.6 * (1 - own))]
    assert method.predict({"pooled": torch.tensor([[3.0, 4]])}).logits[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["labo", "label-free-cbm"])
def test_images_and_text_must_share_a_space(name):
    assert method_class(name).needs(method_class(name).Config()).aligned
    with pytest.raises(UserError, match="384 and 768 wide"):
        build_method(name, {}, {"pooled": (384,), "text": (768,)}, seed=0)


def test_it_takes_dot_products_by_default():
    method = build_method("labo", {"start": math.log(3)}, {"pooled": (2,), "text": (2,)}, seed=0)
    method.grow(Vocabulary("classes", ("a", "b"), ("x", "y"), torch.eye(2), torch.eye(2), 2 * torch.eye(2)))
    expected = [100 * (6 * 0.75 + 8 * 0.25), 100 * (8 * 0.75 + 6 * 0.25)]
    assert method.predict({"pooled": torch.tensor([[3.0, 4]])}).logits[0].tolist() == pytest.approx(expected)
