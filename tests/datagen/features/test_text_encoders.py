import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from datagen.common.errors import UserError
from datagen.features.text_encoders import embed_texts, text_width
from tests.tiny_models import tiny_clip, tiny_vit
from tests.tiny_text_models import tiny_bert, tiny_clip_with_text, tiny_flava_with_text, tiny_pair

TEXTS = ["a long, thick tail", "fur", "zebra stripes", "zebra crossing", "Ångström"]
BUILDERS = {"bert": tiny_bert, "clip": tiny_clip_with_text, "flava": tiny_flava_with_text}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {kind: str(build(tmp_path_factory.mktemp(kind))) for kind, build in BUILDERS.items()}


def one_by_one(folder, kind, aligned):
    """Each text alone, so without padding, through the model's own methods."""
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    for text in TEXTS:
        ids = torch.tensor([tokenizer.encode(text)])
        if kind == "bert":
            yield model(ids).last_hidden_state[0].mean(0)
        elif aligned:
            features = model.get_text_features(ids).pooler_output[0]
            yield features if kind == "clip" else features[0]
        else:
            yield model.text_model(ids).last_hidden_state[0, -1 if kind == "clip" else 0]


@pytest.mark.parametrize(
    ("kind", "aligned", "width"),
    [("bert", False, 16), ("clip", False, 16), ("clip", True, 12), ("flava", False, 16), ("flava", True, 12)],
)
def test_a_batch_equals_the_texts_one_by_one(models, capfd, kind, aligned, width):
    capfd.readouterr()
    vectors = embed_texts(models[kind], "", TEXTS, aligned=aligned)
    assert capfd.readouterr() == ("", "")
    assert (vectors.shape, vectors.dtype) == ((5, width), np.float32)
    assert text_width(models[kind], "", aligned=aligned) == width
    expected = torch.stack(list(one_by_one(models[kind], kind, aligned))).detach().numpy()
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert len(np.unique(vectors, axis=0)) == 5


def test_rows_keep_their_order_over_batches_and_long_texts_are_cut(models):
    texts = ["a" * (200 - i) if i % 2 else str(i) for i in range(150)]
    vectors = embed_texts(models["bert"], "", texts)
    np.testing.assert_allclose(
        vectors[[148, 1]], embed_texts(models["bert"], "", ["148", "a" * 62]), atol=1e-5
    )
    assert embed_texts(models["bert"], "", []).shape == (0, 16)


def test_the_width_needs_no_torch(models):
    code = (
        "import sys; from datagen.features.text_encoders import text_width;"
        "assert text_width(sys.argv[1], '') == 16 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, models["clip"]], check=True)


def test_a_config_that_omits_its_defaults(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "clip", "text_config": {}}))
    assert text_width(str(tmp_path), "") == text_width(str(tmp_path), "", aligned=True) == 512


def test_unsuitable_models_are_refused(models, tmp_path):
    with pytest.raises(UserError, match="cannot be `aligned`"):
        embed_texts(models["bert"], "", TEXTS, aligned=True)
    with pytest.raises(UserError, match="not a text encoder"):
        text_width(str(tiny_vit(tmp_path / "vit")), "")
    with pytest.raises(UserError, match="no tokenizer"):
        embed_texts(str(tiny_clip(tmp_path / "clip")), "", TEXTS)


def test_damaged_weights_are_refused(tmp_path):
    file = tiny_bert(tmp_path) / "model.safetensors"
    save_file({key: value for key, value in load_file(file).items() if "word_emb" not in key}, file)
    with pytest.raises(UserError, match="would stay random"):
        embed_texts(str(tmp_path), "", TEXTS)
    file.write_bytes(b"cut")
    with pytest.raises(UserError, match="Cannot load the text encoder"):
        embed_texts(str(tmp_path), "", TEXTS)


def test_siglip_is_given_lower_case_whatever_its_tokenizer_does(tmp_path):
    settings = json.loads((file := tiny_pair(tmp_path, "siglip") / "tokenizer.json").read_text())
    file.write_text(json.dumps({**settings, "normalizer": None}))
    upper, lower = embed_texts(str(tmp_path), "", ["Black footed Albatross", "black footed albatross"])
    assert upper.tolist() == pytest.approx(lower.tolist(), abs=1e-6)
