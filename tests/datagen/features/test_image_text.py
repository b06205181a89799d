"""Any image-text model, with its own processor and padding, against transformers' own calls."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.backbones.extractor import Extractor, preprocessing_of
from datagen.features.backbones.spec import Backbone
from datagen.features.cache import FeatureSet, resized_pixels, shard_result, write_shard
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import read_texts, write_texts
from datagen.storage.folder import Folder
from tests.streams import build_stream
from tests.tiny_models import tiny_vit
from tests.tiny_text_models import tiny_pair

IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8)).resize((140, 90))


@pytest.mark.parametrize("kind", ["siglip", "chinese_clip", "dual"])
def test_both_towers_give_the_models_own_vectors(tmp_path, kind):
    from transformers import AutoModel, AutoTokenizer

    name, texts = str(tiny_pair(tmp_path, kind)), ["a cat", "a much longer text"]
    model, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    extractor = Extractor([Backbone(name=name, aligned=True, processor=True)], "")
    pixels = extractor.preprocessing.normalise(
        np.asarray(IMAGE.resize((32, 32), Image.BILINEAR)).transpose(2, 0, 1)
    )
    padding = {"padding": "max_length", "max_length": 40} if kind == "siglip" else {}
    with torch.no_grad():
        image = model.get_image_features(pixel_values=torch.from_numpy(pixels)[None]).pooler_output
        ids = [tokenizer([text], return_tensors="pt", **padding)["input_ids"] for text in texts]
        alone = torch.cat([model.get_text_features(input_ids=each).pooler_output for each in ids])
    assert np.allclose(extractor([IMAGE])[0]["pooled"], image, atol=1e-4)
    assert np.allclose(embed_texts(name, "", texts, aligned=True), alone, atol=1e-4)


@pytest.mark.parametrize(
    ("processor", "settings"),
    [
        ("SiglipImageProcessor", {"size": {"height": 32, "width": 32}}),
        ("CLIPImageProcessor", {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}),
        (
            "DeiTImageProcessor",
            {"size": {"height": 40, "width": 40}, "crop_size": {"height": 32, "width": 32}},
        ),
        ("DeiTImageProcessor", {"size": 40, "crop_size": 32}),
        ("BeitImageProcessor", {"size": 32, "crop_size": 32, "do_center_crop": True}),
        ("FlavaImageProcessor", {"size": 32, "crop_size": 32}),
        ("CLIPImageProcessor", {"size": 40, "crop_size": 32}),
        ("LevitImageProcessor", {"size": 32, "crop_size": 32}),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 32}, "crop_pct": 0.8}),
    ],
)
def test_pixels_are_those_of_the_models_processor(tmp_path, processor, settings):
    import transformers

    theirs = getattr(transformers, processor)(**settings)
    as_published = {
        **json.loads(theirs.to_json_string()),
        **settings,
    }  # Older files give a size as one number.
    (tiny_vit(tmp_path) / "preprocessor_config.json").write_text(json.dumps(as_published))
    expected = theirs(IMAGE, do_rescale=False, do_normalize=False, return_tensors="np")["pixel_values"][0]

    def error(**keys):
        return np.abs(
            preprocessing_of(Backbone(name=str(tmp_path), **keys), "").resize(IMAGE) - 1.0 * expected
        ).mean()

    assert error(processor=True) < 0.5 and error(crop=True) > 10
    plain = preprocessing_of(Backbone(name=str(tmp_path), normalise=False), "")
    assert plain.normalise(np.full((3, 1, 1), 51)).ravel() == pytest.approx([0.2] * 3)


def test_several_prompts_are_averaged_at_unit_length(tmp_path):
    write_texts(Folder(tmp_path), ["a {x}", "the {x}."], np.array([[3.0, 4.0], [0.0, 2.0]]))
    assert read_texts(Folder(tmp_path), ["{x}"], ["a {name}"]).tolist() == [[3, 4]]
    assert read_texts(Folder(tmp_path), ["{x}"], ["a {name}", "the {name}."])[0] == pytest.approx([0.3, 0.9])


def test_a_model_without_a_processor_is_refused_and_not_guessed_at(tmp_path):
    (tiny_vit(tmp_path) / "preprocessor_config.json").unlink()
    with pytest.raises(UserError, match=r"has no preprocessor_config\.json"):
        preprocessing_of(Backbone(name=str(tmp_path)), "")


def test_pixels_that_are_decoded_elsewhere_give_the_same_bytes(tmp_path):
    plan, backbone = build_stream(tmp_path), Backbone(name=str(tiny_vit(tmp_path / "vit")), views=2)
    extractor, shard = Extractor([backbone], ""), plan.tasks[0][0].shards[0]
    whole, apart = (FeatureSet(Folder(tmp_path) / name, plan.data, backbone, "", "float32") for name in "ab")
    write_shard([whole], shard, extractor)
    write_shard([apart], shard, extractor, pixels := resized_pixels(apart, shard, extractor.preprocessing))
    assert shard_result(whole.folder, shard).entries() == shard_result(apart.folder, shard).entries()
    assert np.array_equal(extractor._input(pixels[0]), extractor.preprocessing.normalise(pixels[0]))
