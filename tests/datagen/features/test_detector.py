"""The finder `detector`, and the views that pretrained models give."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForZeroShotObjectDetection, AutoProcessor, AutoTokenizer

from datagen import Found
from datagen.common.errors import UserError
from datagen.features.backbones.hub import resolve
from datagen.features.objects.extractor import ObjectExtractor
from datagen.features.objects.finders.boxes import one_box_each
from datagen.features.objects.finders.detector import Detector
from datagen.features.objects.pinning import pin
from datagen.features.objects.reading import Reading
from datagen.features.objects.review import tally, warnings_about
from datagen.features.objects.spec import Objects
from datagen.files.images import ORIGIN
from tests.scenes import BLUE, RED, picture
from tests.tiny_models import MEAN, STD, tiny_vit
from tests.tiny_text_models import save_tokenizer, tiny_detector, tiny_pair

CUBE, BALL = [10, 10, 50, 50], [45, 30, 85, 70]


@pytest.mark.parametrize(
    ("others", "score", "kept"),
    [
        ([[12, 11, 52, 50]], 0.3, []),  # The cube again.
        ([[12, 12, 48, 20]], 0.3, []),  # Its top.
        ([[10, 10, 85, 70]], 0.3, []),  # Both.
        ([[10, 10, 85, 70]], 0.9, []),  # Both, and the best of all.
        ([[100, 10, 110, 20]], 0.1, [[100, 10, 110, 20]]),
    ],
)
def test_each_object_keeps_one_box(others, score, kept):
    boxes = one_box_each(np.array([*others, BALL, CUBE], float), np.array([score, 0.4, 0.5]))
    assert boxes.tolist() == [CUBE, BALL, *kept]


@pytest.mark.parametrize("kind", ["owlvit", "owlv2"])
def test_its_boxes_are_the_models_own_in_pixels_and_a_batch_changes_none(tmp_path, kind):
    folder, prompts = tiny_detector(tmp_path, kind), ["a cube", "a ball"]
    images = [picture(("square", RED, 20, 40, 20), size=(200, 200)), picture(size=(90, 90))]
    detector = Detector(str(folder), prompts, threshold=0, share=0)
    together = detector.find(images)
    given = AutoProcessor.from_pretrained(folder)(text=[prompts], images=images[:1], return_tensors="pt")
    with torch.no_grad():
        outputs = AutoModelForZeroShotObjectDetection.from_pretrained(folder)(**given)
    x, y, width, height = 200 * outputs.pred_boxes[0, outputs.logits[0].amax(1).argmax()].numpy()
    best = np.clip([x - width / 2, y - height / 2, x + width / 2, y + height / 2], 0, 200)
    assert together[0].boxes[0] == pytest.approx(best, abs=0.01)
    assert together[1].boxes == pytest.approx(detector.find(images[1:])[0].boxes, abs=0.01)
    assert len(Detector(str(folder), prompts, share=0.9999).find(images)[0]) == 1 < len(together[0])


def detector_scoring(folder, score):
    """All its boxes have about that score."""
    model = AutoModelForZeroShotObjectDetection.from_pretrained(tiny_detector(folder))
    model.class_head.logit_shift.bias.data.fill_(100 * np.log(score / (1 - score)))
    model.class_head.logit_scale.weight.data.zero_()
    model.class_head.logit_scale.bias.data.fill_(np.log(0.01))
    model.save_pretrained(folder)
    return str(folder)


def test_an_image_is_empty_unless_what_was_named_is_likely_there(tmp_path):
    def count(spec):
        return len(ObjectExtractor(spec, None).find([picture()])[0])

    weak, strong = detector_scoring(tmp_path / "weak", 0.03), detector_scoring(tmp_path / "strong", 0.3)
    named = Objects(finder="detector", model=weak, prompts=["a person"], views=["colour"])
    assert count(pin(named, resolve)) == 0
    assert count(pin(named, resolve).model_copy(update={"edition": 1})) > 0
    for change in ({"model": strong}, {"prompts": None}, {"options": {"presence": 0.02}}):
        assert count(pin(named.model_copy(update=change), resolve)) > 0


def test_what_was_named_may_fill_the_image(tmp_path):
    model = AutoModelForZeroShotObjectDetection.from_pretrained(tiny_detector(tmp_path))
    model.box_head.dense2.weight.data.zero_()
    model.box_head.dense2.bias.data = torch.tensor([0.0, 0, 20, 20])
    model.save_pretrained(tmp_path)
    named, unnamed = Detector(str(tmp_path), ["a person"]), Detector(str(tmp_path))
    for detector in (named, unnamed):
        detector._model.box_bias[:, :2] = 0  # Every box is then the whole image.
    assert named.find([picture()])[0].boxes.round().tolist() == [[0, 0, 200, 100]]
    assert len(unnamed.find([picture()])[0]) == 0


def tiny_grounding_dino(folder):
    import transformers

    tower = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    backbone = transformers.SwinConfig(
        embed_dim=8, depths=[1, 1], num_heads=[1, 1], window_size=2, out_indices=[1, 2]
    )
    sizes = {
        "d_model": 32,
        "encoder_ffn_dim": 16,
        "decoder_ffn_dim": 16,
        "encoder_layers": 1,
        "decoder_layers": 2,
    }
    config = transformers.GroundingDinoConfig(
        backbone_config=backbone,
        text_config={"model_type": "bert", "vocab_size": 64, **tower},
        num_queries=4,
        num_feature_levels=2,
        **sizes,
    )
    torch.manual_seed(0)
    AutoModelForZeroShotObjectDetection.from_config(config).save_pretrained(folder)
    images = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 32, "longest_edge": 64})
    tokenizer = AutoTokenizer.from_pretrained(save_tokenizer(folder / "letters"))
    transformers.GroundingDinoProcessor(images, tokenizer).save_pretrained(folder)
    return str(folder)


def test_grounding_dino_takes_prompts_with_full_stops(tmp_path):
    folder, options = tiny_grounding_dino(tmp_path), {"threshold": 0, "presence": 0}
    with_stops, without = (
        Detector(folder, prompts, **options).find([picture()])[0].boxes
        for prompts in (["a cube.", "a St. Bernard"], ["a cube", "a St Bernard"])
    )
    assert len(without) and with_stops.tolist() == without.tolist()


def test_a_model_that_detects_nothing_is_refused(tmp_path):
    with pytest.raises(UserError, match="a zero-shot object detector"):
        Detector(str(tiny_vit(tmp_path)))


@pytest.fixture(scope="module")
def extractor(tmp_path_factory):
    folder = tiny_pair(tmp_path_factory.mktemp("siglip"), "siglip")
    models = {"look_model": str(folder), "look_size": 32, "words_model": str(folder)}
    return ObjectExtractor(
        pin(Objects(**models, words={"shape": ["box", "ball"]}, words_prompt="a {name}"), resolve), None
    )


def test_the_look_ignores_colour_and_place_but_not_shape(extractor):
    same_grey = (80, 80, 80)  # 0.299 * 220 + 0.701 * 20
    scene = picture(
        ("square", RED, 20, 40, 20), ("square", same_grey, 90, 10, 20), ("circle", RED, 150, 50, 20)
    )
    first, twin, other = extractor([scene])[0]["objects.cue.look"][0, :3].astype(float)
    assert first == pytest.approx(twin, abs=1e-3) and np.linalg.norm(first - other) > 0.02


def test_only_a_sample_is_scored_and_a_score_is_the_models_cosine(extractor):
    scenes = [picture(("square", RED, 20, 40, 28), ("square", RED, 90, 10, 28))] * 3
    reading = Reading(extractor, 4, ())
    first, second = (
        reading.describe(scenes, extractor.find(scenes))["objects.words.shape"] for _ in range(2)
    )
    scores = first[~np.isnan(first).any(2)]
    assert len(scores) == 4 and np.isnan(second).all()
    folder = extractor.spec.words_model
    crop = np.asarray(scenes[0].crop((17, 37, 51, 71)).resize((32, 32)))
    pixels = torch.tensor((crop / 255 - MEAN) / STD).float().permute(2, 0, 1)[None]
    ids = AutoTokenizer.from_pretrained(folder)(
        ["a box", "a ball"], padding="max_length", max_length=40, return_tensors="pt"
    )
    with torch.no_grad():
        outputs = AutoModel.from_pretrained(folder)(input_ids=ids["input_ids"], pixel_values=pixels)
    assert scores == pytest.approx(np.tile(outputs.image_embeds @ outputs.text_embeds.T, (4, 1)), abs=2e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.01), ("bfloat16", 0.05)])
def test_a_gpu_finds_and_describes_what_the_cpu_does(extractor, tmp_path, precision, tolerance):
    settings = extractor.spec.model_dump(include={"look_model", "look_size", "words_model", "words"})
    spec = pin(
        Objects(finder="detector", model=str(tiny_detector(tmp_path)), options={"share": 0}, **settings),
        resolve,
    )
    scenes = [picture(("square", RED, 10 * at, 40, 60), size=(200, 200)) for at in range(5)]
    on_cpu, on_gpu = (
        ObjectExtractor(spec, None),
        ObjectExtractor(spec, None, device="cuda", precision=precision),
    )
    found = on_cpu.find(scenes)
    for own, other in zip(on_gpu.find(scenes), found, strict=True):
        assert np.abs(own.boxes[:, None] - other.boxes).max(2).min(0).max() <= 200 * tolerance
    expected, arrays = (Reading(each, 8, ()).describe(scenes, found) for each in (on_cpu, on_gpu))
    for kind in ("objects.cue.look", "objects.words.shape"):
        np.testing.assert_allclose(arrays[kind], expected[kind], atol=tolerance)


def test_warnings_name_the_empty_the_speckled_the_crowded_and_the_refused():
    def tallied(name, found):
        image = picture(("square", BLUE, 0, 0, 9))
        image.info[ORIGIN] = name
        return tally(image, found if isinstance(found, str) else Found(np.reshape(found, (-1, 4))))

    usual = [tallied(f"{at}.png", [CUBE] * 3) for at in range(9)]
    odd = {
        "blank.png": [],
        "dust.png": [CUBE, [0, 0, 4, 4]],
        "crowd.png": [CUBE] * 10,
        "bird.jpg": "It is a bird.",
    }
    assert warnings_about([usual, [tallied("another task.png", [CUBE] * 10)]]) == []
    assert warnings_about([[*usual, *(tallied(*each) for each in odd.items())]]) == [
        "Images that the finder refused, which are left out of training and of every score: 1 of 13 (bird.jpg). "
        "The first reason: It is a bird.",
        "Images with no object: 1 of 13 (blank.png).",
        "Images with specks, which may be dust or texture: 1 of 13 (dust.png).",
        "Images with far more objects than the others: 1 of 13 (crowd.png).",
    ]
