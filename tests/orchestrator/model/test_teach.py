"""Saved models that keep learning, forget, and answer for folders."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from typer.testing import CliRunner

from datagen.common.errors import UserError
from datagen.kandy.curriculum import BUILT_IN as CURRICULA
from orchestrator import load_model, run_sweep
from orchestrator.commands.app import app
from tests.photo_experiment import CLASSES, write_photo_experiment, write_photos
from trainables.registry import BUILT_IN

pytestmark = pytest.mark.slow

SMALL = {"epochs": 2, "batch_size": 8}
ON_PHOTOS = {
    "mc2": {**SMALL, "attention": "linear", "width": 16, "heads": 2, "buffer.per_class": 3},
    "mc2-plus": {},
    "grounded": {},
    "cbm": {**SMALL, "buffer.per_class": 3},
    "label-free-cbm": {**SMALL, "buffer.per_class": 3, "elastic_net.iterations": 20},
    "labo": {**SMALL, "buffer.per_class": 3},
    "ci-cbm": {**SMALL, "elastic_net.iterations": 20},
    "cem-supervised": {**SMALL, "embedding": 2, "buffer.per_class": 3},
    "ncm": {},
    "ridge": {},
    "finetune": SMALL,
    "lwf": SMALL,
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
VARIANTS = {
    "tuned": TUNED,
    "shots": {"method": "ridge", "data.shots": 3},
    "subset": {
        "method": "mc2-plus",
        "concepts": {"file": "shared.json", "subset": ["a fruit", "round", "in the sky", "green"]},
    },
    "joint-sums": {"method": "ridge", "setting": "joint"},
}
REFUSED = {
    "joint": ({"method": "er", "setting": "joint", "fixed": SMALL}, "trained jointly and kept no exemplars"),
    "shuffled": ({"method": "mc2-plus", "concepts.shuffle": 0}, "a control with `concepts.shuffle`"),
    "upfront": ({"method": "cbm", "fixed": {**SMALL, "all_concepts": True}}, "'dark' is not among them"),
    "folds": ({"method": "ncm", "data.folds": 2, "backbone.views": 0}, "the new images are in no fold"),
}
FLIPPED = {"method": "ridge", "data.flipped": 0.25}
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
    arms = {name: {"method": name, "fixed": fixed} for name, fixed in ON_PHOTOS.items()} | VARIANTS
    lists = {name: concepts for name, (_, concepts) in CLASSES.items()}
    (home / "shared.json").write_text(json.dumps({**lists, "sea": ["blue", "green"]}))
    backbone = {"name": "./clip", "aligned": True, "tokens": 2, "views": 1}
    keys = {"backbone": backbone, "text": "./clip", "concepts": {"file": "concepts.json"}}
    data = {"source": "folder", "path": "my photos", "val_size": 2}
    trained(home, "five", arms, data={**data, "experiences": [1, 1, 1, 1, 2]}, **keys)
    (home / "new").mkdir()
    for name in NAMES[4:]:
        shutil.move(home / "my photos" / name, home / "new" / name)
    arms |= {name: arm for name, (arm, _) in REFUSED.items()}
    trained(home, "four", arms, data={**data, "experiences": 4}, **keys)
    shutil.rmtree(home / "my photos"), shutil.rmtree(home / "cache")
    write_photos(home / "probes", 1)
    return home


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    home = tmp_path_factory.mktemp("teach-scenes")
    arms = {name: {"method": name, "fixed": fixed} for name, fixed in ON_SCENES.items()} | {
        "flipped": FLIPPED
    }
    data = {"curriculum": "kandy1", "train_size": 12, "val_size": 4, "test_size": 4}
    for name, tasks in (("five", 5), ("four", 4)):
        if name == "four":
            arms["no-room"] = {"method": "cem", "fixed": {**ON_SCENES["cem"], "room": 0}}
        trained(home, name, arms, data={**data, "tasks": tasks}, objects={"finder": "plain"})
    shutil.rmtree(home / "cache")
    return home


def stored(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_same_answers(model, other, home):
    """In the logits, through a plain softmax, and in the calibrated probabilities."""
    plain = [torch.from_numpy(each.logits(home / "probes")).softmax(1) for each in (model, other)]
    np.testing.assert_allclose(*plain, atol=1e-3)
    np.testing.assert_allclose(model.predict(home / "probes"), other.predict(home / "probes"), atol=5e-3)


def assert_same_familiarity(model, other):
    ours, theirs = (each.saved.familiarity() for each in (model, other))
    torch.testing.assert_close((ours.means, ours.scores), (theirs.means, theirs.scores), atol=1e-4, rtol=0)


def test_every_built_in_method_is_taught_below():
    assert {*ON_PHOTOS, *ON_SCENES} == set(BUILT_IN)


@pytest.mark.parametrize("arm", [*ON_PHOTOS, *VARIANTS])
def test_a_taught_model_predicts_as_one_trained_on_all(photos, arm):
    before, old = stored(photos / "four" / arm), load_model(photos / "four" / arm)
    earlier = old.predict(photos / "probes")
    concepts = photos / ("shared.json" if arm == "subset" else "concepts.json")
    taught, whole = old.learn(photos / "new", concepts), load_model(photos / "five" / arm)
    assert (taught.outputs, taught.concepts) == (whole.outputs, whole.concepts)
    assert_same_answers(taught, whole, photos)
    if arm != "tuned":
        assert_same_familiarity(taught, whole)
    assert stored(photos / "four" / arm) == before and (old.predict(photos / "probes") == earlier).all()


@pytest.mark.parametrize("arm", REFUSED)
def test_a_model_that_no_sweep_would_give_is_refused(photos, arm):
    with pytest.raises(UserError, match=REFUSED[arm][1]):
        load_model(photos / "four" / arm).learn(photos / "new", photos / "concepts.json")


@pytest.mark.parametrize("arm", ["cbm", "mc2"])
def test_interventions_of_a_taught_model_need_all_the_training_images(photos, tmp_path, arm):
    old, whole = (load_model(photos / size / arm) for size in ("four", "five"))
    probe, chosen = photos / "probes/sea/0.png", {"red": 1, "blue": 0}
    from_exemplars = old.learn(photos / "new", photos / "concepts.json")
    with pytest.raises(UserError, match="a folder of the old classes and the new"):
        from_exemplars.predict(probe, chosen)
    assert from_exemplars.explain(probe).probe_probabilities is None
    taught = old.learn(write_photos(tmp_path / "all"), photos / "concepts.json")
    ours, theirs = (model.explain(probe, interventions=chosen) for model in (taught, whole))
    assert ours.probabilities == pytest.approx(theirs.probabilities, abs=5e-3)
    assert (ours.probe_probabilities or {}) == pytest.approx(theirs.probe_probabilities or {}, abs=5e-3)


def test_a_tuned_model_needs_all_the_training_images_to_refuse(photos, tmp_path):
    old = load_model(photos / "four/tuned")
    with pytest.raises(UserError, match="a folder of the old classes and the new"):
        old.learn(photos / "new").refuses(photos / "probes", 0.2)
    assert_same_familiarity(old.learn(write_photos(tmp_path / "all")), load_model(photos / "five/tuned"))


@pytest.mark.parametrize("arm", [*ON_SCENES, "flipped"])
def test_a_taught_task_gives_the_state_of_training_on_all(scenes, arm):
    taught = load_model(scenes / "four" / arm).learn(CURRICULA["kandy1"], overrides={"data.tasks": 5})
    whole = load_model(scenes / "five" / arm)
    assert taught.outputs == whole.outputs and taught.artefacts == whole.artefacts
    ours, theirs = (dict(model.module.state_dict()) for model in (taught, whole))
    if arm == "der++":  # Its remembered logits have a column for each task that was known.
        ours["logits"], theirs["logits"] = ours["logits"][:, :4], theirs["logits"][:, :4]
    torch.testing.assert_close(ours, theirs)
    temperatures = [model.card["calibration"]["temperature"] for model in (taught, whole)]
    assert temperatures[0] == pytest.approx(temperatures[1], rel=0.01)


def test_a_cem_is_not_taught_more_tasks_than_it_has_room_for(scenes):
    with pytest.raises(UserError, match=r"has room for 4 tasks.*`room: 5`"):
        load_model(scenes / "four/no-room").learn(CURRICULA["kandy1"], overrides={"data.tasks": 5})


def test_a_cem_without_room_keeps_the_outputs_that_it_learned(scenes):
    model = load_model(scenes / "five/cem")
    before = model.module.head.outputs.weight.clone()
    model.module.head.set_tasks(7)
    assert (
        torch.equal(model.module.head.outputs.weight[:5], before)
        and len(model.module.head.outputs.weight) == 7
    )


@pytest.mark.parametrize("arm", ["grounded", "mc2-plus", "ridge", "ncm", "fecam", "shots"])
def test_dropping_classes_gives_the_model_that_never_saw_them(photos, arm):
    less, never = load_model(photos / "five" / arm).forget(photos / "new"), load_model(photos / "four" / arm)
    assert (less.outputs, less.concepts) == (never.outputs, never.concepts)
    assert_same_answers(less, never, photos)
    assert_same_familiarity(less, never)
    for name in ("digests.safetensors", "validation/0000.safetensors"):
        assert less.saved.read(name) == never.saved.read(name)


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
    for file in folder.rglob("*.png"):  # Some would be training images.
        Image.open(file).rotate(90).save(file)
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


@pytest.mark.parametrize("arm", [*ON_PHOTOS, "tuned"])
def test_a_copy_for_predicting_answers_alike_without_exemplars_or_sums(photos, tmp_path, arm):
    whole, probes = load_model(photos / "five" / arm), photos / "probes"
    whole.save(tmp_path / "gift")
    gift, chosen = load_model(tmp_path / "gift"), {"red": 1} if whole.concepts else None
    assert (gift.predict(probes, chosen) == whole.predict(probes, chosen)).all()
    assert not [name for name in gift.card["files"] if name.startswith(("exemplars", "validation", "optim"))]
    assert not [name for name in gift.module.state_dict() if name.endswith(("products", "root", "having"))]
    assert not [file for file, data in stored(tmp_path / "gift").items() if bytes(photos) in data]
    with pytest.raises(UserError, match=r"has only what predicting needs.*--teachable"):
        gift.learn(photos / "new", photos / "concepts.json")


def test_a_teachable_copy_learns_as_the_model_does_wherever_it_lies(photos, tmp_path):
    command = ["save", f"{photos}/four/grounded", "--out", f"{tmp_path}/copy", "--teachable"]
    assert "holds features of its images" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    taught = load_model(tmp_path / "copy").learn(photos / "new", photos / "concepts.json")
    assert taught.card["backbone"]["name"] == taught.card["text"]["name"] == "clip"
    assert_same_answers(taught, load_model(photos / "five/grounded"), photos)
