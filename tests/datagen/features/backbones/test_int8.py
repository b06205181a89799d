import numpy as np
import pytest
import torch
from PIL import Image

from datagen.features.backbones.extractor import Extractor
from datagen.features.backbones.hub import resolve
from datagen.features.backbones.int8 import Int8Linear
from datagen.features.backbones.loading import cpu_flags
from datagen.features.backbones.spec import Backbone
from tests import tiny_models as tiny

EACH_WAY = pytest.mark.parametrize("native", sorted({False, "avx2" in cpu_flags()}))


@EACH_WAY
def test_each_token_and_each_output_is_rounded_to_127_steps_of_its_own(native):
    layer = torch.nn.Linear(2, 2).requires_grad_(False)
    layer.weight[:], layer.bias[:] = torch.tensor([[127, 1.4], [-0.026, 1.27]]), torch.tensor([1, 0])
    tokens = torch.tensor([[[-254, 5.2], [0.004, 1.27], [0, 0]]])
    # The weights become [127, 1] and [-0.03, 1.27], and the tokens [-254, 6] and [0, 1.27].
    wanted = torch.tensor([[[-32258 + 6 + 1, 7.62 + 7.62], [1.27 + 1, 1.6129], [1, 0]]])
    torch.testing.assert_close(Int8Linear(layer, native=native, narrow=False)(tokens), wanted)
    many = Int8Linear(layer, native=native, narrow=False)(
        tokens.expand(40_000, -1, -1)
    )  # These are rounded in several blocks.
    torch.testing.assert_close(many, wanted.expand(40_000, -1, -1))


@EACH_WAY
def test_two_large_neighbours_do_not_overflow(native):
    layer = torch.nn.Linear(3, 1, bias=False).requires_grad_(False)
    layer.weight[:] = torch.tensor([128, 126, 3.2])
    # The first two add up to 127 steps of 2, so the weights become [128, 126, 4].
    assert Int8Linear(layer, native=native, narrow=True)(torch.ones(1, 3)).item() == pytest.approx(258)


def test_features_are_near_those_of_float32_and_do_not_depend_on_the_batch(tmp_path):
    name, rng = str(tiny.tiny_vit(tmp_path)), np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(0, 256, (20, 20, 3), np.uint8)) for _ in range(5)]
    exact, rounded = (
        Extractor([Backbone(name=name)], resolve(name).revision, precision=each)
        for each in ("float32", "int8")
    )
    wanted, found = exact(images)[0]["pooled"], rounded(images)[0]["pooled"]
    assert 1e-6 < np.linalg.norm(found - wanted) / np.linalg.norm(wanted) < 0.03
    assert np.allclose(rounded(images[2:3])[0]["pooled"], found[2:3], atol=1e-5)
