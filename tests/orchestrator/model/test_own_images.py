"""What a model knows of the images that it learned from, and what it keeps of them."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from safetensors.numpy import load_file
from typer.testing import CliRunner

from datagen.storage.folder import Folder
from orchestrator import UserError, load_model
from orchestrator.commands.app import app
from tests.without_ray import sweep_here
from trainables.saved_model import history

pytestmark = pytest.mark.usefixtures("home")

ON_PIXELS = """
import torch
from trainables import Method, Needs, Prediction

class Replaying(Method):
    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.register_buffer("ids", torch.zeros(0, dtype=torch.int64))

    @classmethod
    def needs(cls, config):
        return Needs(("pixels",))

    def grow(self, vocabulary):
        self.classes = len(vocabulary.outputs)

    def end_task(self, task):
        self.ids = torch.from_numpy(task.train.ids)

    def exemplars(self):
        return self.ids.numpy()

    def predict(self, inputs, interventions=None):
        return Prediction(inputs["pixels"][:, 0, 0, : self.classes])
"""
GROUPED = {"columns": {"group": "ward"}}


def write_wards(folder, labels=("ill", "well"), wards=10, shots=3, seed=0):
    """Each label has so many wards, with so many images of noise."""
    rng, rows = np.random.default_rng(seed), [("file", "label", "ward")]
    Path(folder).mkdir(exist_ok=True)
    for label, ward, shot in np.ndindex(len(labels), wards, shots):
        name = f"{labels[label]}-{ward}"
        rows.append((f"{name}-{shot}-{seed}.png", labels[label], name))
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(Path(folder, rows[-1][0]))
    is_new = not Path(folder, "meta.csv").exists()
    with Path(folder, "meta.csv").open("a", newline="") as file:
        csv.writer(file).writerows(rows if is_new else rows[1:])


def swept(data, arm=None, backbone="clip", out="run"):
    experiment = {
        "data": {"source": "folder", **data},
        "backbone": backbone,
        "seeds": 1,
        "precision": "float32",
    }
    Path("own.yaml").write_text(yaml.safe_dump({**experiment, "arms": {"a": arm or {"method": "ridge"}}}))
    return sweep_here("own.yaml", out=out, cache="cache", until="final", quiet=True)


def evaluate(*words):
    """By the start of each summary line, the right answers and the images."""
    said = CliRunner().invoke(app, ["evaluate", *words], catch_exceptions=False).stdout
    lines = re.findall(r"^(?:Scored apart, as )?(.+?): [\d.]+, (\d+) of (\d+) images", said, re.M)
    return {title: (int(right), int(images)) for title, right, images in lines}


@pytest.mark.parametrize("keys", [GROUPED, {"folds": 3, "columns": {"unused": "ward"}}])
def test_evaluate_counts_the_test_images_of_the_sweep_and_no_others(keys):
    write_wards("wards")
    outputs = swept({"path": "wards", **keys}).outputs("a")
    tested = int((outputs["predictions"] == outputs["labels"]).sum()), len(outputs["labels"])
    assert evaluate("run", "wards", "--split", "test")["all"] == tested
    load_model("run").save("gift")
    found = evaluate("gift", "wards")
    assert found["all"] == tested
    assert found["it was trained on them"][1] + found["they were its validation images"][1] == 60 - tested[1]


def test_a_new_image_of_a_group_that_was_learned_is_scored_apart():
    write_wards("wards")
    tested = len(swept({"path": "wards", **GROUPED}).outputs("a")["labels"])
    write_wards("wards", shots=1, seed=1)
    found = evaluate("run", "wards")
    related = next(images for title, (_, images) in found.items() if "same group" in title)
    assert (found["all"][1], related) == (tested + tested // 3, 20 - tested // 3)


def test_new_classes_are_divided_by_the_models_groups_and_dropped_again():
    write_wards("wards")
    swept({"path": "wards", **GROUPED})
    write_wards("later", labels=["healed"], shots=7, seed=1)
    taught = load_model("run").learn("later")
    digests = taught.saved.digests()
    assert (np.bincount(digests.splits[digests.groups == 2]) // 7 * 7).sum() == 70
    shutil.copytree("later", "healed", ignore=shutil.ignore_patterns("*.csv"))
    np.testing.assert_allclose(
        taught.forget("healed").predict("probes"), load_model("run").predict("probes"), atol=1e-3
    )
    with pytest.raises(UserError, match=r"add --set data\.columns\.group=null"):
        load_model("run").learn("new")
    assert len(load_model("run").learn("new", overrides=["data.columns.group=null"]).outputs) == 4


def test_a_saved_model_of_pixels_holds_no_image_unless_it_is_to_be_taught():
    Path("on_pixels.py").write_text(ON_PIXELS)
    arm = {"method": "on_pixels:Replaying"}
    swept({"path": "photos", "experiences": 1}, arm, {"name": "pixels", "size": 16})

    def images_in(folder):
        arrays = (each for file in Path(folder).rglob("*.safetensors") for each in load_file(file).values())
        return sum(len(each) for each in arrays if each.shape[-3:] == (3, 16, 16))

    (model := load_model("run")).save("gift")
    assert images_in(model.path) > 0 == images_in("gift")


def test_only_a_share_of_large_validation_features_is_kept(monkeypatch):
    write_wards("wards", wards=20)
    data = {"path": "wards", "val_size": 8, "columns": {"unused": "ward"}}
    width = load_model("model").card["shapes"]["pooled"][0]
    monkeypatch.setattr(history, "MOST_VALIDATION_BYTES", 4 * 4 * width)
    swept(data, backbone={"name": "clip", "aligned": True})
    write_wards("later", labels=["healed"], wards=20, seed=1)
    taught = load_model("run").learn("later", overrides={"data.columns.unused": "ward"})
    assert load_file(f"{taught.path}/validation/0000.safetensors")["labels"].tolist() == [0, 0, 1, 1, 2, 2]


def test_teaching_uses_the_preprocessing_in_the_card():
    swept({"path": "photos", "experiences": 1}, {"method": "ncm", "fixed": {"normalise": False}})
    model = load_model("run")
    model.save("edited", teachable=True)
    card = Folder("edited").read_sealed("model.json")
    Folder("edited").write_sealed(
        "model.json", {**card, "preprocessing": {**card["preprocessing"], "std": [2] * 3}}
    )
    taught = load_model("edited").learn("new/sea", all_images=True)
    pooled = [taught.predictor.inputs(file)["pooled"] for file in Path("new/sea").iterdir()]
    np.testing.assert_allclose(taught.module.sums[-1], sum(pooled)[0], atol=1e-3)


def test_a_new_test_image_that_is_a_copy_of_a_training_image_is_not_counted(capsys):
    shutil.copytree("new/sea", "given/train/sea")
    shutil.copytree("probes/night", "given/test/sea")
    shutil.copy("new/sea/0.png", "given/test/sea/copy.png")
    load_model("model").learn("given", "concepts.json")
    assert " of the 1 new images that were held out" in capsys.readouterr().err
