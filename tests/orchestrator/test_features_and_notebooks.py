"""Sweeps on given features, features that a run exports, and experiments that a program states."""

import json
import linecache
import sys
import types

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from datagen.common.errors import UserError
from orchestrator import export_features, load_model, load_run
from orchestrator.commands.predict_table import write_predictions
from orchestrator.model.evaluating import evaluation_of
from tests.commands import numbers, run_command
from tests.photo_experiment import write_photos
from tests.without_ray import sweep_here
from trainables import check_method

pytestmark = pytest.mark.slow

BACKBONE = "scripts.small_backbone:SmallBackbone"
ARMS = {
    "ridge": {"method": "ridge", "space": {"alpha": (0.1, 10)}},
    "er": {"method": "er", "epochs": 2, "buffer.size": 8},
}


def blobs(classes=range(4), seed=0):
    labels = np.repeat(list(classes), 10)
    return (4 * np.eye(6)[labels] + np.random.default_rng(seed).normal(0, 0.3, (len(labels), 6))), labels


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A sweep on photographs, one of which has a copy."""
    home = tmp_path_factory.mktemp("photos")
    folder = write_photos(home / "photos", per_class=8)
    (folder / "sea/copy.png").write_bytes((folder / "sea/0.png").read_bytes())
    experiment = {"data": {"source": "folder", "order": 3}, "backbone": BACKBONE, "seeds": 1, "arms": ARMS}
    return (
        home,
        experiment,
        sweep_here(experiment, data=folder, out=home / "run", cache=home / "cache", quiet=True),
    )


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".parquet"])
def test_exported_features_give_the_runs_numbers(photos, tmp_path, suffix):
    home, experiment, run = photos
    file = tmp_path / f"f{suffix}"
    assert export_features(run.path, file, cache=home / "cache") == (49, 64)
    again = sweep_here(experiment, data=file, out=tmp_path / "run", cache=tmp_path / "cache", until="final")
    assert numbers(again.results) == numbers(run.results)
    with pytest.raises(UserError, match="exists"):
        export_features(run.path, file, cache=home / "cache")


def test_exported_features_of_binary_tasks_do_too(tmp_path):
    data = {"curriculum": "kandy1", "tasks": 2, "train_size": 8, "val_size": 6, "test_size": 6}
    shared = {"seeds": 1, "arms": {"ridge": ARMS["ridge"]}}
    places = {"cache": tmp_path / "cache", "until": "final"}
    run = sweep_here({**shared, "data": data, "backbone": BACKBONE}, out=tmp_path / "a", **places)
    export_features(run.path, tmp_path / "f.npz", cache=tmp_path / "cache")
    again = sweep_here(shared, data=tmp_path / "f.npz", out=tmp_path / "b", **places)
    first, second = (own.results["arms"]["ridge"]["seeds"][0]["metrics"] for own in (run, again))
    assert {**second, "rule_fidelity": first["rule_fidelity"]} == first  # That needs fresh scenes.


def test_a_model_of_images_predicts_from_tensors_of_images_and_of_features(photos, tmp_path):
    home, _, run = photos
    model, files = load_model(run.path), sorted((home / "photos").glob("*/1.png"))
    pixels = np.stack([np.asarray(Image.open(file)) for file in files])
    wanted = model.predict(files)
    assert np.array_equal(model.predict(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255), wanted)
    assert np.array_equal(model.predict(pixels), wanted) and np.allclose(
        model.predict(pixels[2]), wanted[2:3], atol=1e-5
    )
    features = torch.cat([model.predictor.inputs(file)["pooled"] for file in files])
    assert np.allclose(model.predict(features), wanted, atol=1e-5)
    with pytest.raises(UserError, match="takes 64 features a sample, and was given rows of 3"):
        model.predict(features[:, :3])


def test_a_model_of_features_predicts_is_scored_and_is_taught(tmp_path):
    run = sweep_here("features", data=blobs(), arms="ridge", out=tmp_path / "run", cache=tmp_path / "cache")
    model, (new, labels) = load_model(run.path), blobs(seed=1)
    assert model.predict(torch.from_numpy(new)).argmax(1).tolist() == labels.tolist()
    assert model.explain(new[10]).output == "1"
    np.savez(file := tmp_path / "new.npz", features=new, labels=labels)
    write_predictions(model, file, tmp_path / "answers.csv", overwrite=False)
    assert pd.read_csv(tmp_path / "answers.csv")["prediction"].tolist() == labels.tolist()
    assert [own.right for own in evaluation_of(model, str(file), "all", []).groups] == [10] * 4
    more, more_labels = blobs([4, 5])
    np.savez(file, features=more, labels=more_labels)
    model.learn(file).save(tmp_path / "taught", bundle=True)
    assert load_model(tmp_path / "taught").predict([new[0], more[-1]]).argmax(1).tolist() == [0, 5]
    with pytest.raises(UserError, match="takes 6 features a sample, and was given an image"):
        model.predict(Image.new("RGB", (8, 8)))
    with pytest.raises(UserError, match=r"learned from 6 features a sample, and .* holds images"):
        model.learn(write_photos(tmp_path / "photos", per_class=3))


def test_an_arm_that_needs_images_is_refused_on_features(tmp_path):
    with pytest.raises(UserError, match=r"mc2-linear reads more than .* run the experiment `features`"):
        sweep_here("photos", data=blobs(), out=tmp_path / "run", cache=tmp_path, dry_run=True)


def test_a_run_shows_as_its_table_and_its_command_states_its_experiment(photos):
    _, experiment, run = photos
    shown = repr(load_run(run.path))
    assert (
        len(shown) < 2000
        and f"{run.results['arms']['ridge']['summary']['last_accuracy']['mean']:.3f}" in shown
    )
    assert json.dumps(experiment) in run.results["command"] and run._repr_html_().startswith("<pre>")


def test_a_mistake_in_a_dict_is_named_by_its_keys(tmp_path):
    experiment = {"backbone": "pixels", "arms": {"a": {"method": "ridge", "alpah": 1}}}
    with pytest.raises(UserError, match=r"experiment\['arms'\]\['a'\]\['alpah'\]: there is no key.*'alpha'"):
        sweep_here(experiment, out=tmp_path / "run", cache=tmp_path, dry_run=True)


@pytest.fixture
def cell(monkeypatch):
    """Runs code as IPython does: in a `__main__` without a file, whose cells `linecache` and `_ih` keep."""
    main = types.ModuleType("__main__")
    main._ih = []
    monkeypatch.setitem(sys.modules, "__main__", main)

    def run(source):
        main._ih.append(source)
        name = f"<cell {len(main._ih)}>"
        monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(True), name))
        exec(compile(source, name, "exec"), vars(main))
        return main

    return run


NEAREST = """
class Nearest(Method):
    Config, kinds = Settings, ("classes",)

    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.register_buffer("sums", torch.zeros(0, shapes["pooled"][0]))

    def grow(self, vocabulary):
        self.sums = F.pad(self.sums, (0, 0, 0, len(vocabulary.outputs) - len(self.sums)))

    def begin_task(self, task):
        self.sums = self.sums.index_add(0, torch.from_numpy(task.train.labels), task.train.inputs()["pooled"])
        return []

    def predict(self, inputs, interventions=None):
        return Prediction(signed(inputs["pooled"] @ F.normalize(self.sums).T))
"""


def test_a_notebooks_class_runs_is_checked_and_opens_in_another_program(cell, tmp_path):
    cell(
        "import torch\nimport torch.nn.functional as F\nfrom pydantic import PositiveInt\nfrom trainables import *"
    )
    cell(
        "SIGN = 1\ndef signed(x):\n    return SIGN * x\nclass Settings(MethodConfig):\n    unused: PositiveInt = 1"
    )
    main = cell(NEAREST)

    def accuracy():
        experiment = {"seeds": 1, "arms": {"mine": {"method": main.Nearest}}}
        run = sweep_here(
            experiment, data=blobs(), out=tmp_path / "run", cache=tmp_path / "cache", until="final"
        )
        return run.results["arms"]["mine"]["summary"]["last_accuracy"]["mean"]

    assert accuracy() == 1 and check_method(main.Nearest)
    np.savez(tmp_path / "new.npz", features=blobs()[0][-1:])
    run_command("predict", "run", "new.npz", "--out", "answers.csv", cwd=tmp_path)
    assert pd.read_csv(tmp_path / "answers.csv")["prediction"].tolist() == [3]
    cell("SIGN = -1")
    assert accuracy() == 0
    cell("SIGN = torch.ones(1)")
    with pytest.raises(UserError, match="uses `SIGN`, a Tensor from outside it"):
        accuracy()


def test_other_experiences_of_the_same_samples_are_another_arm(tmp_path):
    features, labels = blobs()

    def sweep(experience):
        data = {"features": features, "labels": labels, "experience": experience}
        return sweep_here(
            "features", data=data, arms="ncm", out=tmp_path / "run", cache=tmp_path, until="search"
        )

    assert sweep(labels % 2).results["arms"]["ncm"]["tasks"] == [["0", "2"], ["1", "3"]]
    with pytest.raises(UserError, match="has changed"):
        sweep(labels // 2)
