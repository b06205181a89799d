import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from datagen.common.errors import UserError
from datagen.features.backbones.extractor import Extractor, output_shapes
from datagen.features.backbones.fusion import FusedBlock, FusedConv
from datagen.features.backbones.spec import Backbone
from tests import tiny_models as tiny

USER_CODE = """
import torch

class Stages(torch.nn.Module):
    size, mean, std = 8, (0, 0, 0), (1, 1, 1)
    def forward(self, x):
        return [x, 2 * x[:, :2, ::2, ::2]]

class Vector(torch.nn.Sequential):
    size = 8
    def __init__(self):
        super().__init__(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(192, 5))

class Wrong(torch.nn.Module):
    def forward(self, x):
        return {"features": x}
"""


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    narrow = {"layers": [2, 1, 1, 1], "channels": [8, 8, 8, 8], "base_width": 64}
    resnet = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic"
    )
    bert = transformers.BertConfig(vocab_size=9, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    folders = {
        "basic": tiny.tiny_timm(root / "basic"),
        "bottleneck": tiny.tiny_timm(root / "bottleneck", "resnet50", **narrow),
        "deep-stem": tiny.tiny_timm(root / "deep-stem", "resnet50d", **narrow),
        "attention": tiny.tiny_timm(root / "attention", "ecaresnet26t", **narrow),
        "timm-vit": tiny.tiny_timm(
            root / "timm-vit", "vit_tiny_patch16_224", embed_dim=12, depth=2, img_size=64
        ),
        "vit": tiny.tiny_vit(root / "vit"),
        "clip": tiny.tiny_clip(root / "clip"),
        "flava": tiny.tiny_flava(root / "flava"),
        "hf-resnet": tiny.save_transformers(root / "hf-resnet", resnet),
        "bert": tiny.save_transformers(root / "bert", bert),
    }
    (root / "my_backbones.py").write_text(USER_CODE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        classes = {name: f"my_backbones:{name}" for name in ("Stages", "Vector", "Wrong")}
        yield {key: str(folder) for key, folder in folders.items()} | classes | {"pixels": "pixels"}


def pictures(size, count=5):
    """Random images, and the same as a normalised tensor."""
    pixels = np.random.default_rng(0).integers(0, 256, (count, size, size, 3), dtype=np.uint8)
    tensor = torch.tensor((pixels / 255 - tiny.MEAN) / tiny.STD, dtype=torch.float32).permute(0, 3, 1, 2)
    return [Image.fromarray(image) for image in pixels], tensor


def extract(name, images, **fields):
    return Extractor([Backbone(name=name, **fields)], "")(images)[0]


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected.detach().numpy(), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize("key", ["basic", "bottleneck", "deep-stem", "attention"])
def test_resnets_equal_timm(names, key, optimise):
    images, tensor = pictures(64)
    model = timm.create_model(f"local-dir:{names[key]}", pretrained=True, num_classes=0).eval()
    maps = model.forward_intermediates(tensor, indices=[1, 3], intermediates_only=True)
    specs = [Backbone(name=names[key]), Backbone(name=names[key], taps=(1, 3), pool=("avg", "max"))]
    own, tapped = Extractor(specs, "", optimise=optimise)(images)
    assert_close(own["pooled"], model(tensor))
    assert_close(tapped["pooled"], torch.cat([p for m in maps for p in (m.mean((2, 3)), m.amax((2, 3)))], 1))


def test_fusion_falls_back_to_public_operators(names, monkeypatch):
    def missing(*_):
        raise AttributeError

    images, _ = pictures(64)
    expected = extract(names["bottleneck"], images)["pooled"]
    monkeypatch.setattr(FusedConv, "_one_kernel", missing)
    np.testing.assert_allclose(extract(names["bottleneck"], images)["pooled"], expected, atol=1e-4)


def test_the_pass_stops_at_the_last_tap(names, monkeypatch):
    extractor = Extractor([Backbone(name=names["basic"], taps=(1, 2))], "")
    widths, forward = [], FusedBlock.forward
    monkeypatch.setattr(FusedBlock, "forward", lambda self, x: widths.append(x.shape[1]) or forward(self, x))
    extractor(pictures(64, 1)[0])
    assert widths == [64, 8]


@pytest.mark.parametrize("size", [32, 48])
def test_vit_equals_transformers(names, size):
    images, tensor = pictures(size)
    model = transformers.AutoModel.from_pretrained(names["vit"])
    output = model(tensor, output_hidden_states=True, interpolate_pos_encoding=size != 32)
    last, side = output.last_hidden_state, size // 8
    features = extract(names["vit"], images, size=size, tokens="all")
    assert_close(features["pooled"], last[:, 0])
    assert_close(features["tokens"], last, 2e-3)
    top_right = last[:, 1:].reshape(5, side, side, 16)[:, : side // 2, side // 2 :].mean((1, 2))
    assert_close(extract(names["vit"], images, size=size, tokens=2)["tokens"][:, 2], top_right, 2e-3)
    tapped = extract(names["vit"], images, size=size, taps=(2,))
    assert_close(tapped["pooled"], output.hidden_states[2][:, 1:].mean(1))


def test_other_families_equal_their_libraries(names):
    images, tensor = pictures(64)
    vit = timm.create_model(f"local-dir:{names['timm-vit']}", pretrained=True, num_classes=0).eval()
    assert_close(extract(names["timm-vit"], images)["pooled"], vit(tensor))
    output = transformers.AutoModel.from_pretrained(names["hf-resnet"])(tensor, output_hidden_states=True)
    assert_close(extract(names["hf-resnet"], images, size=64)["pooled"], output.pooler_output.flatten(1))
    tapped = extract(names["hf-resnet"], images, size=64, taps=(1,))
    assert_close(tapped["pooled"], output.hidden_states[1].mean((2, 3)))


@pytest.mark.parametrize("key", ["clip", "flava"])
def test_aligned_equals_the_image_features(names, key):
    images, tensor = pictures(32)
    model = transformers.AutoModel.from_pretrained(names[key])
    expected = model.get_image_features(pixel_values=tensor).pooler_output
    assert_close(
        extract(names[key], images, aligned=True)["pooled"], expected if key == "clip" else expected[:, 0]
    )


@pytest.mark.parametrize("key", ["basic", "vit"])
def test_sharing_a_pass_changes_no_byte(names, key):
    images, _ = pictures(40)
    options = [{"taps": (1,), "tokens": 2}, {"taps": (3, 2), "pool": ("max",)}, {"tokens": "all"}]
    specs = [Backbone(name=names[key], **fields) for fields in options]
    for spec, shared in zip(specs, Extractor(specs, "")(images), strict=True):
        [alone] = Extractor([spec], "")(images)
        assert {k: v.tobytes() for k, v in alone.items()} == {k: v.tobytes() for k, v in shared.items()}


@pytest.mark.parametrize("key", ["basic", "vit"])
def test_bfloat16_is_near_float32(names, key):
    images, _ = pictures(32, 2)
    [half] = Extractor([Backbone(name=names[key])], "", precision="bfloat16")(images)
    assert half["pooled"].dtype == np.float32
    full = extract(names[key], images)["pooled"]
    assert 1e-4 < np.linalg.norm(half["pooled"] - full) / np.linalg.norm(full) < 0.03


@pytest.mark.parametrize(
    ("key", "fields", "expected"),
    [
        ("basic", {"tokens": "all"}, {"pooled": (32,), "tokens": (5, 32)}),
        (
            "basic",
            {"taps": (1, 2), "pool": ("avg", "max"), "tokens": 4},
            {"pooled": (48,), "tokens": (17, 16)},
        ),
        ("timm-vit", {"size": 32, "taps": (1,), "tokens": "all"}, {"pooled": (12,), "tokens": (5, 12)}),
        ("vit", {"size": 16, "tokens": "all"}, {"pooled": (16,), "tokens": (5, 16)}),
        ("clip", {"aligned": True, "tokens": 2}, {"pooled": (12,), "tokens": (5, 16)}),
        ("flava", {"taps": (1, 3)}, {"pooled": (32,)}),
        ("Vector", {}, {"pooled": (5,)}),
        ("pixels", {}, {"pixels": (3, 224, 224)}),
    ],
)
def test_shapes(names, key, fields, expected):
    dtypes = {"pooled": "float32", "tokens": "float16", "pixels": "uint8"}
    expected = {array: (shape, dtypes[array]) for array, shape in expected.items()}
    spec = Backbone(name=names[key], **fields)
    assert output_shapes(spec, "") == expected
    extractor = Extractor([spec], "")
    for count in (0, 5):
        [features] = extractor(pictures(20, count)[0])
        assert {k: (v.shape[1:], str(v.dtype)) for k, v in features.items() if len(v) == count} == expected


@pytest.mark.parametrize(
    ("key", "fields", "message"),
    [
        ("basic", {"taps": (5,)}, "`taps`.*1 to 4"),
        ("vit", {"taps": (4,)}, "`taps`.*1 to 3"),
        ("vit", {"size": 30}, "`size`.*such as 32"),
        ("timm-vit", {"size": 40}, "`size`.*multiple of 16"),
        ("basic", {"tokens": 3}, "`tokens`.*at most 2"),
        ("vit", {"aligned": True}, "`aligned`"),
        ("bert", {}, "`name`.*not an image encoder"),
        ("Vector", {"size": 9}, "`size` 9"),
        ("Vector", {"tokens": 1}, "`tokens`.*no spatial map"),
        ("Wrong", {}, "must return a tensor"),
    ],
)
def test_bad_specs_name_the_field(names, key, fields, message):
    spec = Backbone(name=names[key], **fields)
    with pytest.raises(UserError, match=message):
        Extractor([spec], "")
    with pytest.raises(UserError, match=message):
        output_shapes(spec, "")


def test_damaged_weights_are_refused_but_shapes_need_none(names, tmp_path):
    shutil.copytree(names["vit"], tmp_path, dirs_exist_ok=True)
    spec, file = Backbone(name=str(tmp_path)), tmp_path / "model.safetensors"
    weights = load_file(Path(names["vit"]) / file.name)
    del weights["layernorm.weight"]
    save_file(weights, file)
    with pytest.raises(UserError, match=r"layernorm\.weight.*random"):
        Extractor([spec], "")
    file.write_bytes(b"cut short")
    with pytest.raises(UserError, match="files are whole"):
        Extractor([spec], "")
    assert output_shapes(spec, "") == {"pooled": ((16,), "float32")}


def test_user_class(names):
    image = Image.new("RGB", (8, 8), (255, 51, 0))
    assert_close(extract(names["Stages"], [image])["pooled"], torch.tensor([[2, 0.4]]))
    assert_close(extract(names["Stages"], [image], taps=(1,))["pooled"], torch.tensor([[1, 0.2, 0]]))
    first = extract(names["Vector"], [image])["pooled"]
    torch.rand(1)
    np.testing.assert_array_equal(extract(names["Vector"], [image])["pooled"], first)


def test_pixels_are_unchanged_at_their_own_size():
    images, _ = pictures(8)
    np.testing.assert_array_equal(
        extract("pixels", images, size=8)["pixels"], np.stack(images).transpose(0, 3, 1, 2)
    )


def test_grad_cam_of_an_average_is_the_class_activation_map(names):
    images, tensor = pictures(64, 1)
    model = timm.create_model(f"local-dir:{names['basic']}", pretrained=True).eval()
    last = model.forward_features(tensor)[0].detach()
    weights = torch.randn(2, len(last), generator=torch.Generator().manual_seed(0))
    extractor = Extractor([Backbone(name=names["basic"])], "", optimise=False)
    maps = extractor.grad_cam(images[0], lambda pooled: weights @ pooled[0])
    assert maps.any()
    assert_close(maps, (torch.einsum("kd,dhw->khw", weights, last) / last[0].numel()).relu())


def test_grad_cam_of_a_class_token_looks_at_an_earlier_block(names):
    extractor = Extractor([Backbone(name=names["flava"])], "", optimise=False)
    maps = extractor.grad_cam(
        pictures(32, 1)[0][0], lambda pooled: torch.cat([pooled[0, :1], -pooled[0, :1]])
    )
    assert maps.shape == (2, 4, 4)
    assert maps.any() and not (maps[0] * maps[1]).any()


def test_grad_cam_is_blind_to_a_tokens_length_as_the_next_block_is(names):
    extractor = Extractor([Backbone(name=names["flava"])], "", optimise=False)
    image, encoder = pictures(32, 1)[0][0], extractor._encoder
    before = extractor.grad_cam(image, lambda pooled: pooled[0, :4])
    longer = torch.ones(17, 1).index_fill(0, torch.tensor(6), 50)
    block = encoder.model.get_submodule(encoder.stages[-2])
    run = block.forward
    block.forward = lambda *args, **options: lengthened(run(*args, **options), longer)
    assert before[:, 1, 1].any()
    after = extractor.grad_cam(image, lambda pooled: pooled[0, :4])
    np.testing.assert_allclose(after, before, atol=1e-3 * before.max())


def lengthened(output, factors):
    return output * factors if isinstance(output, torch.Tensor) else (output[0] * factors, *output[1:])


def test_loading_is_silent_and_draws_no_random_numbers(names, capfd):
    state = torch.get_rng_state()
    for key in ("basic", "flava"):
        extract(names[key], pictures(32, 1)[0])
    assert capfd.readouterr() == ("", "")
    assert torch.equal(torch.get_rng_state(), state)
