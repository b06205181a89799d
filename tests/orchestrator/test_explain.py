import io
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from safetensors.numpy import load_file

from datagen.storage.folder import Folder
from orchestrator import UserError, load_model
from orchestrator.commands.explain_concepts import explain_image
from tests.commands import run_command


def held_out(sweep, group):
    """The test images of a task or class, with their ids, straight from the cache."""
    (file,) = sweep.cache.glob(f"data/*/{group:04d}/test-000.parquet")
    table = pq.read_table(file).to_pydict()
    return table["id"], [Image.open(io.BytesIO(image)) for image in table["image"]]


@pytest.fixture
def apple(photo_sweep):
    return photo_sweep.out.parent / "my photos" / "apple" / "0.png"


def test_a_model_copied_alone_gives_the_runs_own_outputs(smoke, tmp_path):
    folder = Path(load_model(smoke.out, "resnet50-continual").path)
    stored = load_file(folder.parent / "outputs" / "after-0002.safetensors")
    model = load_model(shutil.copytree(folder, tmp_path / "alone"))
    files = {path.name for path in (tmp_path / "alone").iterdir()}
    assert files == {
        "model.json",
        "model.safetensors",
        "optimizer.safetensors",
        "digests.safetensors",
        "exemplars",
        "validation",
    }
    assert (model.card["backbone"]["name"], model.card["preprocessing"]["size"]) == (
        "timm/resnet18.a1_in1k",
        224,
    )

    ids, images = held_out(smoke, 1)
    rows = np.searchsorted(stored["scored.ids"], ids)
    own = np.array([[state.probability for state in model.explain(image).concepts] for image in images])
    tolerance = 1e-4 if model.card["precision"] == "float32" else 0.05
    np.testing.assert_allclose(own, 1 / (1 + np.exp(-stored["scored.concepts"][rows])), atol=tolerance)
    yes = model.predict(images)[:, 1]
    clear = abs(yes - 0.5) > tolerance
    assert ((yes > 0.5) == stored["scored.predictions"][rows])[clear].all()


def test_a_cems_shares_and_bias_make_its_logit(smoke):
    model, image = load_model(smoke.out, "resnet50-continual"), held_out(smoke, 0)[1][0]
    bias = load_file(Path(model.path) / "model.safetensors")["head.outputs.bias"]
    plain, changed = model.explain(image, output=1), model.explain(image, output=1, interventions={"c3": 1})
    for explanation in (plain, changed):
        assert sum(state.share for state in explanation.concepts) + bias[1] == pytest.approx(
            explanation.logit, abs=1e-4
        )
    moved = [a.name for a, b in zip(plain.concepts, changed.concepts, strict=True) if a.share != b.share]
    assert moved == ["c3"]
    assert changed.concepts[3].on and changed.concepts[3].intervened


def test_setting_another_classes_concepts_changes_the_prediction(photo_sweep, apple):
    model = load_model(photo_sweep.out, "mc2")
    changed = model.explain(
        apple, interventions={name: int(name in ("blue", "wet")) for name in model.concepts}
    )
    assert changed.output == "sea"
    assert max(changed.probe_probabilities, key=changed.probe_probabilities.get) == "sea"
    assert changed.bias == pytest.approx(0, abs=1e-3)
    assert model.explain(apple).output != "sea"


def test_the_command_draws_attention_beside_grad_cam(photo_sweep, apple, tmp_path):
    arguments = "--intervene", "a=b=1", "--heatmaps", tmp_path / "maps.png", "--top", 3
    done = run_command("explain", photo_sweep.out, apple, *arguments)
    assert all(
        text in done.stdout for text in ("Before:", "After:", "by probe:", "on*", "a=b", "the other 8")
    )
    after = load_model(photo_sweep.out).explain(apple, interventions={"a=b": 1})
    assert f"After:      {after.output} {after.probabilities[after.output]:.1%}" in done.stdout
    with Image.open(tmp_path / "maps.png") as sheet:
        assert (sheet.width // 192, sheet.height // 192) == (4, 2)


def test_a_method_without_concepts_still_predicts(photo_sweep, apple, capsys):
    explain_image(str(photo_sweep.out), apple, "ncm", 0, None, [], 5, None)
    printed = capsys.readouterr().out
    assert "Prediction: apple" in printed and "no concepts" in printed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"assignments": ["yelow=1"]}, "Did you mean 'yellow'"),
        ({"assignments": ["yellow"]}, "CONCEPT=0"),
        ({"assignments": ["yellow=2"]}, "Give 0 or 1"),
        ({"arm": "mc3"}, "Did you mean 'mc2'"),
        ({"seed": 4}, "no model for seed 4"),
        ({"output": "aple"}, "Did you mean 'apple'"),
        ({"image": Path(__file__)}, "not an image"),
        ({"image": Path("absent.png")}, "Cannot read the image"),
        ({"run": str(Path(__file__).parent)}, "is no run"),
        ({"out": Path(__file__)}, "exists"),
    ],
)
def test_bad_input_is_named(photo_sweep, apple, change, message):
    usual = {
        "run": str(photo_sweep.out),
        "image": apple,
        "arm": None,
        "seed": 0,
        "output": None,
        "assignments": [],
    }
    with pytest.raises(UserError, match=message):
        explain_image(**{**usual, "top": 3, "out": None, **change})


def test_a_changed_local_backbone_is_refused(photo_sweep, apple, tmp_path):
    folder = shutil.copytree(load_model(photo_sweep.out).path, tmp_path / "model")
    card = Folder(folder).read_sealed("model.json")
    Folder(folder).write_sealed("model.json", {**card, "revision": "0" * 16})
    with pytest.raises(UserError, match="has changed"):
        load_model(folder).predict([apple])
