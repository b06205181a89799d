"""Folds, copies, unknown concept labels, calibration and the report's errors, through whole sweeps."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from typer.testing import CliRunner

from datagen.common.errors import UserError
from orchestrator import load_model, load_run, run_sweep
from orchestrator.commands.app import app
from orchestrator.report.build import report_runs
from tests.tiny_text_models import tiny_clip_with_text

pytestmark = pytest.mark.slow

NAMES = ("ash", "elm", "fir", "oak")
SMALL = {"epochs": 3, "batch_size": 16, "buffer.per_class": 3}


def sweep(home, name, arms, **data):
    keys = {"backbone": {"name": "./clip", "aligned": True, "tokens": 2}, "text": "./clip", "seeds": 1}
    data = {"source": "folder", "path": "photos", "val_size": 4, **data}
    (home / f"{name}.yaml").write_text(yaml.safe_dump({**keys, "data": data, "arms": arms}, sort_keys=False))
    run_sweep(home / f"{name}.yaml", out=home / name, cache=home / "cache", in_process=True, quiet=True)
    return load_run(home / name)


def report(*arguments):
    done = CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Four classes of overlapping colours, with 24 images each. Each two come from one tree."""
    home, rng = tmp_path_factory.mktemp("small"), np.random.default_rng(0)
    rows = ["file,tree,hue,mossy"]
    for label, name in enumerate(NAMES):
        (home / "photos" / name).mkdir(parents=True)
        for index in range(24):
            colour = np.array([60 + 40 * label, 80 + 100 * (index % 2), 128]) + rng.normal(0, 18, 3)
            pixels = (colour + rng.normal(0, 5, (32, 32, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(home / "photos" / name / f"{index}.png")
            rows.append(
                f"{name}/{index}.png,{name}{index // 2},{('red', 'green')[index % 2]},{'01?'[index % 3]}"
            )
    (home / "trees.csv").write_text("\n".join(rows))
    tiny_clip_with_text(home / "clip")
    return home


@pytest.fixture(scope="module")
def plain(home):
    return sweep(home, "plain", {"ridge": {"method": "ridge"}, "ncm": {"method": "ncm"}})


def test_folds_test_each_image_once_on_the_cached_features(home, plain):
    before = {file: file.stat().st_mtime_ns for file in (home / "cache").rglob("*.npy")}
    run = sweep(home, "folds", {"ridge": {"method": "ridge"}, "ncm": {"method": "ncm"}}, folds=5)
    assert before and {file: file.stat().st_mtime_ns for file in (home / "cache").rglob("*.npy")} == before
    outputs = [run.outputs("ridge", fold) for fold in range(5)]
    ids = np.concatenate([each["ids"] for each in outputs])
    assert len(ids) == len(set(ids)) == 80 and set(ids).isdisjoint(run.outputs("ridge", split="val")["ids"])
    assert all(np.bincount(each["labels"]).tolist() == [4] * 4 for each in outputs)
    assert load_model(home / "folds", "ridge", 3).module.statistics.counts.tolist() == [16] * 4
    arm = run.results["arms"]["ridge"]
    hits = np.concatenate([each["predictions"] == each["labels"] for each in outputs])
    assert arm["summary"]["last_accuracy"]["mean"] == pytest.approx(hits.mean()) and 0.3 < hits.mean() < 0.95
    assert np.diff(arm["intervals"]["last_accuracy"]) == pytest.approx(4 * hits.std() / 80**0.5, rel=0.25)
    with (home / "folds/tables/results.csv").open() as file:
        assert [(row["arm"], row["seeds"], row["folds"]) for row in csv.DictReader(file)] == [
            ("ridge", "1", "5"),
            ("ncm", "1", "5"),
        ]
    with pytest.raises(UserError, match="all but one fold"):
        load_model(home / "folds", "ridge").forget(home / "photos/oak")


def test_folds_keep_groups_whole_and_refuse_too_few(home):
    keys = {"image_concepts": "trees.csv", "columns": {"group": "tree"}}
    run = sweep(home, "grouped", {"ncm": {"method": "ncm"}}, folds=3, **keys)
    for fold in range(3):  # Each tree has a red image and a green one.
        hues = run.outputs("ncm", fold)["true_concepts"]
        assert len(hues) % 2 == 0 and len(hues) in (26, 28)
    with pytest.raises(UserError, match="'ash' reach only 10 of them"):
        sweep(home, "many", {"ncm": {"method": "ncm"}}, folds=11, **keys)


def test_copies_in_the_test_split_count_once(home):
    for name in NAMES:
        shutil.copytree(home / "photos" / name, home / "copied/train" / name)
        (test := home / "copied/test" / name).mkdir(parents=True)
        for index in (0, 1, 2):
            (home / f"copied/train/{name}/{index}.png").rename(test / f"{index}.png")
    arms = {"ncm": {"method": "ncm"}}
    once = sweep(home, "once", arms, path="copied").results["arms"]["ncm"]
    for file in list((home / "copied/test").glob("*/*")):
        for copy in range(19):
            shutil.copy(file, file.with_stem(f"{file.stem}-{copy}"))
    often = sweep(home, "often", arms, path="copied").results["arms"]["ncm"]
    assert often["intervals"]["avg_accuracy"] == pytest.approx(once["intervals"]["avg_accuracy"])
    assert often["above_chance"]["interval"] == pytest.approx(once["above_chance"]["interval"])
    assert any("The 240 test images are only 12 different ones" in note for note in often["notes"])


def test_every_method_trains_with_unknown_labels_and_no_metric_counts_them(home):
    arms = {
        "cbm": {"method": "cbm", "fixed": {**SMALL, "epochs": 30, "lr": 0.03}},
        "mc2": {"method": "mc2", "fixed": {**SMALL, "attention": "linear", "width": 16, "heads": 2}},
        "cem": {"method": "cem", "fixed": {"epochs": 2, "shaping.supervised": 1}},
        "concil": {"method": "concil", "fixed": {"to_concepts.units": 40, "to_classes.units": 40}},
        **{name: {"method": name} for name in ("grounded", "mc2-plus")},
    }
    keys = {"image_concepts": "trees.csv", "columns": {"concepts": ["hue", "mossy"]}}
    run = sweep(home, "unknown", arms, held_out=[{"hue": "red", "mossy": "yes"}], **keys)
    assert all(arm["seeds"] and not arm["failed_seeds"] for arm in run.results["arms"].values())
    outputs, seed = run.outputs("cbm"), run.results["arms"]["cbm"]["seeds"][0]
    green, red, mossy = outputs["true_concepts"].T
    logits, is_held_out = outputs["concepts"], (red == 1) & (mossy == 1)
    assert (mossy == -1).any() and is_held_out.any()
    found = seed["attribute_accuracies"]
    assert (
        found["concept_accuracy"]["mossy"]
        == ((logits[:, 2] > 0) == mossy)[(mossy >= 0) & ~is_held_out].mean()
    )
    assert found["concept_accuracy_held_out"]["hue"] == (logits[:, 1] > logits[:, 0])[is_held_out].mean()
    areas = [
        np.mean([(on > off) + (on == off) / 2 for on in own[true == 1] for off in own[true == 0]])
        for own, true in zip(logits.T, (green, red, mossy), strict=True)
    ]
    assert seed["metrics"]["concept_auc"] == pytest.approx(np.mean(areas))


def test_calibration_changes_probabilities_alone(home, plain):
    model, photos = load_model(home / "plain", "ncm"), home / "photos"
    logits, calibrated = model.logits(photos), model.predict(photos)
    assert (calibrated.argsort(1) == logits.argsort(1)).all() and calibrated.sum(1) == pytest.approx(
        1, abs=1e-5
    )
    val = plain.outputs("ncm", split="val")
    sure = model.saved.probabilities(torch.from_numpy(val["logits"])).amax(1)
    accuracy, raw = (
        (val["predictions"] == val["labels"]).mean(),
        torch.from_numpy(val["logits"]).softmax(1).amax(1),
    )
    assert abs(sure.mean() - accuracy) < 0.05 < abs(raw.mean() - accuracy)
    assert model.explain(photos / "ash/0.png").probability == pytest.approx(calibrated[0].max(), abs=1e-3)


def test_the_report_shows_each_class_and_the_surest_mistakes(home, plain):
    outputs, page = plain.outputs("ridge"), (home / "plain/report.html").read_text()
    with (home / "plain/tables/classes.csv").open() as file:
        found = {row["class"]: float(row["ridge"]) for row in csv.DictReader(file)}
    hits = outputs["predictions"] == outputs["labels"]
    assert found == {
        name: pytest.approx(hits[outputs["labels"] == at].mean()) for at, name in enumerate(NAMES)
    }
    shown = re.findall(r'<img alt="(\w+), taken for (\w+) \(([.\d]+)\)"', page.partition("errors of ncm")[0])
    wrong = zip(outputs["labels"][~hits], outputs["predictions"][~hits], strict=True)
    assert sorted(each[:2] for each in shown) == sorted((NAMES[true], NAMES[said]) for true, said in wrong)
    assert shown == sorted(shown, key=lambda each: each[2], reverse=True) and len(shown) > 1
    assert (home / "plain/figures/confusion-ridge.pdf").is_file()


def test_the_table_for_a_paper_shows_the_test_images_error(home, plain):
    report(home / "plain", "--table", home / "table.tex", "--columns", "accuracy", "--percent")
    table = (home / "table.tex").read_text()
    spreads = re.findall(r"[.\d]+ \$\\pm\$ ([.\d]+)", table)
    assert len(spreads) == 2 and all(float(each) >= 15 for each in spreads)  # Three of 20 images.
    assert r"\footnotesize $\pm$: 95\% interval over test images and seeds" in table


def test_a_metric_of_any_size_or_name_leaves_the_report_whole(home, plain, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home / "plain", home / "odd" / "run").parent)
    values = {"huge": 1e308, "chance": 0.125, "calibration_error": 0.375}
    (home / "odd/odd_metrics.py").write_text(
        "".join(f"def {name}(outputs):\n    return {value}\n" for name, value in values.items())
    )
    with pytest.raises(UserError, match="There is already a metric called 'calibration_error'"):
        report_runs(["run"], metrics=["odd_metrics:calibration_error"])
    with monkeypatch.context() as before_ours_had_that_name:
        before_ours_had_that_name.setattr("orchestrator.report.results.own_metrics.TERMS", {})
        report("run", *(word for name in values for word in ("--metric", f"odd_metrics:{name}")))
    report("run", "--table", "t.tex", "--columns", "chance,calibration_error")
    assert re.search(r"ridge & 0\.125 .* & 0\.375", (home / "odd/t.tex").read_text())
    with (home / "odd/run/tables/results.csv").open() as file:
        row = next(csv.DictReader(file))
    assert (row["chance"], row["chance (yours)"], row["calibration_error"]) == ("0.25", "0.125", "0.375")
    seed = json.loads(json.dumps(load_run("run").results))["arms"]["ridge"]["seeds"][0]
    assert seed["undefined"]["huge"] == "huge gave 1e+308, and the limit is 1e+100"
