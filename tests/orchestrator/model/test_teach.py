"""Saved models that keep learning, forget, and answer for folders."""

import csv
import shutil

import numpy as np
import pytest
import torch
import yaml
from typer.testing import CliRunner

from datagen.common.errors import UserError
from datagen.kandy.curriculum import BUILT_IN as CURRICULA
from orchestrator import load_model, run_sweep
from orchestrator.cli import app
from tests.photo_experiment import CLASSES, write_photo_experiment, write_photos
from trainables.jobs.registry import BUILT_IN

SMALL = {"epochs": 2, "batch_size": 8}
ON_PHOTOS = {
    "mc2": {**SMALL, "attention": "linear", "width": 16, "heads": 2, "buffer.per_class": 3},
    "mc2-plus": {},
    "grounded": {},
    "cbm": {**SMALL, "buffer.per_class": 3},
    "label-free-cbm": {**SMALL, "buffer.per_class": 3, "elastic_net.iterations": 20},
    "labo": {**SMALL, "buffer.per_class": 3},
    "ncm": {},
    "ridge": {},
    "finetune": SMALL,
    "er": {**SMALL, "buffer.size": 9},
    "der++": {**SMALL, "buffer.size": 9},
    "fecam": {},
    "ranpac": {"units": 40},
    "concil": {"to_concepts.units": 40, "to_classes.units": 40},
    "zero-shot": {},
}
ON_SCENES = {
    "cem": {**SMALL, "room": 5, "concepts": 4, "buffer.size": 12},
    "objects-rules": {},
    "der++": SMALL,
}
TUNED = {"method": "er", "fixed": {**SMALL, "buffer.size": 9}, "backbone.tune": 1}
NAMES = list(CLASSES)


def trained(home, name, arms, **keys):
    """Each arm's model, copied out of a run that is then deleted."""
    (home / f"{name}.yaml").write_text(
        yaml.safe_dump({"seeds": 1, "search": {"tasks": 1}, **keys, "arms": arms})
    )
    run_sweep(
        home / f"{name}.yaml",
        out=home / "run",
        cache=home / "cache",
        in_process=True,
        until="final",
        quiet=True,
    )
    for arm in arms:
        shutil.copytree(load_model(home / "run", arm).path, home / name / arm)
    shutil.rmtree(home / "run")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Models of five experiences, the last with two classes, and of the first four. `new` has those two classes."""
    write_photo_experiment(home := tmp_path_factory.mktemp("teach"))
    arms = {name: {"method": name, "fixed": fixed} for name, fixed in ON_PHOTOS.items()} | {"tuned": TUNED}
    backbone = {"name": "./clip", "aligned": True, "tokens": 2, "views": 1}
    keys = {"backbone": backbone, "text": "./clip", "concepts": {"file": "concepts.json"}}
    data = {"source": "folder", "path": "my photos", "val_size": 2}
    trained(home, "five", arms, data={**data, "experiences": [1, 1, 1, 1, 2]}, **keys)
    (home / "new").mkdir()
    for name in NAMES[4:]:
        shutil.move(home / "my photos" / name, home / "new" / name)
    trained(home, "four", arms, data={**data, "experiences": 4}, **keys)
    shutil.rmtree(home / "my photos"), shutil.rmtree(home / "cache")
    write_photos(home / "probes", 1)
    return home


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    home = tmp_path_factory.mktemp("teach-scenes")
    arms = {name: {"method": name, "fixed": fixed} for name, fixed in ON_SCENES.items()}
    data = {"curriculum": "kandy1", "train_size": 12, "val_size": 4, "test_size": 4}
    for name, tasks in (("five", 5), ("four", 4)):
        trained(home, name, arms, data={**data, "tasks": tasks}, objects={"finder": "plain"})
    shutil.rmtree(home / "cache")
    return home


def stored(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def uncalibrated(model, home):
    """An update keeps the calibration, where a sweep would fit another."""
    return torch.from_numpy(model.logits(home / "probes")).softmax(1).numpy()


def test_every_built_in_method_is_taught_below():
    assert {*ON_PHOTOS, *ON_SCENES} == set(BUILT_IN)


@pytest.mark.parametrize("arm", [*ON_PHOTOS, "tuned"])
def test_a_taught_model_predicts_as_one_trained_on_all(photos, arm):
    before, old = stored(photos / "four" / arm), load_model(photos / "four" / arm)
    earlier = old.predict(photos / "probes")
    taught, whole = old.learn(photos / "new", photos / "concepts.json"), load_model(photos / "five" / arm)
    assert (taught.outputs, taught.concepts) == (whole.outputs, whole.concepts)
    np.testing.assert_allclose(uncalibrated(taught, photos), uncalibrated(whole, photos), atol=2e-3)
    assert taught.card["calibration"] == old.card["calibration"]
    assert stored(photos / "four" / arm) == before and (old.predict(photos / "probes") == earlier).all()


@pytest.mark.parametrize("arm", ON_SCENES)
def test_a_taught_task_gives_the_state_of_training_on_all(scenes, arm):
    taught = load_model(scenes / "four" / arm).learn(CURRICULA["kandy1"], overrides={"data.tasks": 5})
    whole = load_model(scenes / "five" / arm)
    assert taught.outputs == whole.outputs and taught.artefacts == whole.artefacts
    ours, theirs = (dict(model.module.state_dict()) for model in (taught, whole))
    if arm == "der++":  # Its remembered logits have a column for each task that was known.
        ours["logits"], theirs["logits"] = ours["logits"][:, :4], theirs["logits"][:, :4]
    torch.testing.assert_close(ours, theirs)


def test_a_cem_without_room_keeps_the_outputs_that_it_learned(scenes):
    model = load_model(scenes / "five/cem")
    before = model.module.head.outputs.weight.clone()
    model.module.head.set_tasks(7)
    assert (
        torch.equal(model.module.head.outputs.weight[:5], before)
        and len(model.module.head.outputs.weight) == 7
    )


@pytest.mark.parametrize("arm", ["grounded", "mc2-plus", "ridge", "ncm", "fecam"])
def test_dropping_classes_gives_the_model_that_never_saw_them(photos, arm):
    less, never = load_model(photos / "five" / arm).forget(photos / "new"), load_model(photos / "four" / arm)
    assert (less.outputs, less.concepts) == (never.outputs, never.concepts)
    np.testing.assert_allclose(uncalibrated(less, photos), uncalibrated(never, photos), atol=1e-3)
    torch.testing.assert_close(less.saved.familiarity().means, never.saved.familiarity().means)


def test_one_image_of_one_class_is_taught_and_dropped_again(photos, tmp_path):
    (tmp_path / "sea").mkdir()
    shutil.copy(photos / "new/sea/0.png", tmp_path / "sea")
    command = [
        "teach",
        f"{photos}/four/ridge",
        "--data",
        f"{tmp_path}/sea",
        "--all-images",
        "--out",
        f"{tmp_path}/a",
    ]
    assert "has 5 outputs" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    model, probes = load_model(tmp_path / "a"), photos / "probes"
    assert model.module.statistics.counts.tolist() == [8, 8, 8, 8, 1]
    np.testing.assert_allclose(
        model.forget(tmp_path / "sea").predict(probes),
        load_model(photos / "four/ridge").predict(probes),
        atol=1e-4,
    )


def test_grounded_takes_a_class_from_its_description(photos, tmp_path):
    (tmp_path / "more.yaml").write_text("lime: [green, round, a fruit, sour]")
    model = load_model(photos / "four/grounded").learn(concepts=tmp_path / "more.yaml", out=tmp_path / "m")
    weights = {
        each.name: each.weight for each in model.explain(photos / "probes/frog/0.png", output="lime").concepts
    }
    assert model.outputs == [*NAMES[:4], "lime"]
    assert (
        set() < {name for name, weight in weights.items() if weight} <= {"green", "round", "a fruit", "sour"}
    )
    assert model.predict(photos / "probes")[:3].argmax(1).tolist() == [0, 1, 2]


def test_updates_that_cannot_be_given_say_why(photos, tmp_path):
    model = load_model(photos / "five/grounded")
    shutil.copytree(photos / "new/sea", tmp_path / "sea", ignore=shutil.ignore_patterns("[0-3].png"))
    for update, message in (
        (lambda: model.learn(photos / "new"), "knows 'night' already"),
        (lambda: model.forget(tmp_path / "sea"), "not the images that the model learned"),
        (lambda: model.learn(photos / "new", out=photos / "five/grounded/in"), "lies in the old model"),
        (lambda: model.learn(photos / "new", overrides=["lr=1"]), "an update has no key `lr`"),
        (lambda: load_model(photos / "five/er").forget(photos / "new"), "cannot drop a class exactly"),
        (lambda: load_model(photos / "four/cbm").learn(photos / "new"), "need their concepts"),
        (lambda: load_model(photos / "four/cbm").learn(concepts=photos / "concepts.json"), "needs images"),
    ):
        with pytest.raises(UserError, match=message):
            update()


def test_predict_writes_a_row_for_each_image_with_its_concepts(photos, tmp_path):
    folder = shutil.copytree(photos / "probes", tmp_path / "in")
    shutil.move(folder / "sea/0.png", folder / "=sea.png")
    command = ["predict", f"{photos}/five/grounded", str(folder), "--out", f"{tmp_path}/p.csv"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).stdout.startswith("6 rows")
    with (tmp_path / "p.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["file"], row["prediction"]) for row in rows[:2]] == [
        ("'=sea.png", "sea"),
        ("apple/0.png", "apple"),
    ]
    why = load_model(photos / "five/grounded").explain(folder / "apple/0.png")
    assert [float(rows[1][f"concept: {c.name}"]) for c in why.concepts] == pytest.approx(
        [c.probability for c in why.concepts], abs=1e-4
    )


def test_interventions_for_a_batch_are_those_of_explain(photos):
    model, files = load_model(photos / "five/cbm"), sorted((photos / "probes").rglob("*.png"))[:2]
    each = [{"red": 0, "blue": 1}, {}]
    wanted = [
        list(model.explain(f, interventions=own).probabilities.values())
        for f, own in zip(files, each, strict=True)
    ]
    np.testing.assert_allclose(model.predict(files, each), wanted, atol=1e-5)
    np.testing.assert_allclose(model.predict(files, each[0])[0], wanted[0], atol=1e-5)
    assert not np.allclose(model.predict(files)[0], wanted[0], atol=1e-5)
    assert model.concept_probabilities(files).shape == (2, len(model.concepts)) and isinstance(
        model.module, torch.nn.Module
    )


def test_evaluate_shows_what_teaching_made_a_model_forget(photos, tmp_path):
    model = load_model(photos / "four/finetune").learn(photos / "new", out=tmp_path / "taught")
    folder = write_photos(tmp_path / "labelled", 3)
    shutil.copytree(folder / "sea", folder / "lake")
    right = {name: int((model.predict(folder / name).argmax(1) == at).sum()) for at, name in enumerate(NAMES)}
    said = (
        CliRunner()
        .invoke(app, ["evaluate", f"{tmp_path}/taught", str(folder)], catch_exceptions=False)
        .stdout
    )
    old, new = (sum(right[name] for name in names) for names in (NAMES[:4], NAMES[4:]))
    assert f"old classes: {old / 12:.3f}, {old} of 12 images" in said
    assert f"new classes, of the last experience: {new / 6:.3f}, {new} of 6 images" in said
    assert "does not know these classes: 1, such as 'lake'" in said


def test_evaluate_finds_the_test_split_of_the_models_own_data(photos):
    command = ["evaluate", f"{photos}/five/ncm", f"{photos}/new", "--split", "test"]
    assert "all: 1.000, 4 of 4 images" in CliRunner().invoke(app, command, catch_exceptions=False).stdout


def test_evaluate_scores_binary_tasks(scenes):
    command = [
        "evaluate",
        f"{scenes}/five/cem",
        str(CURRICULA["kandy1"]),
        "--split",
        "val",
        "--set",
        "data.tasks=5",
    ]
    said = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "of 16 images" in said.partition("old tasks")[2] and "of 20 images" in said.partition("all:")[2]


def test_a_taught_class_is_no_longer_refused(photos, tmp_path):
    old = load_model(photos / "four/ridge")
    probes = write_photos(tmp_path / "fresh", 10)
    assert old.refuses(probes / "sea", 0.15).all() and old.refuses(probes / "apple", 0.15).mean() < 0.7
    assert old.learn(photos / "new").refuses(probes / "sea", 0.1).mean() < 0.7
    with pytest.raises(UserError, match=r"8 validation images, too few .* at least 0\.112"):
        old.refuses(probes, 0.05)
    command = ["predict", old.path, f"{probes}/sea", "--out", f"{tmp_path}/p.csv", "--refuse", "0.15"]
    assert "about 15% would be" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    with (tmp_path / "p.csv").open() as file:
        assert {(row["prediction"], row["refused"]) for row in csv.DictReader(file)} == {
            ("none of these", "True")
        }
