"""Whole searches, with their trials run in this process."""

import csv
import shutil
import statistics

import pytest

from tests.kandy_folders import write_kandy_folder
from tests.without_ray import plans, scores, search

TPE = "search.sampler=tpe", "search.trials=9", "search.wave=3", "space.lr={low: 1e-4, high: 0.1, log: true}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("waves")
    write_kandy_folder(home / "set")
    return home


def plan(home, *overrides, data="set", arm="resnet50-continual"):
    usual = (
        f"data.path={home / data}",
        "backbone=scripts.small_backbone:SmallBackbone",
        "search.tasks=2",
        "epochs=3",
        "concepts=4",
    )
    return plans("kandy2", home / "cache", *usual, *overrides, only=[arm])[0]


def flip(folder, chosen):
    for split in ("train", "val", "test"):
        table = folder / split / "annotations.csv"
        header, *rows = csv.reader(table.read_text().splitlines())
        for row in rows:
            row[2] = 1 - int(row[2]) if chosen(split, int(row[1])) else row[2]
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])


@pytest.mark.parametrize("arm", ["resnet50-continual", "resnet50-continual-plain", "resnet50-ridge"])
def test_test_labels_and_late_tasks_cannot_change_a_search(home, tmp_path, arm):
    for name, chosen in (
        ("late", lambda split, task: split == "test" or task == 2),
        ("early", lambda s, t: (s, t) == ("val", 0)),
    ):
        if not (home / name).exists():
            flip(shutil.copytree(home / "set", home / name), chosen)
    honest, late, early = (
        search(plan(home, data=data, arm=arm), tmp_path / data)[0] for data in ("set", "late", "early")
    )
    assert late.plan.data.stored.key != honest.plan.data.stored.key
    assert (scores(late), late.searches[0].best().config) == (
        scores(honest),
        honest.searches[0].best().config,
    )
    assert scores(early) != scores(honest)


def test_the_order_of_finishing_changes_nothing(home, tmp_path):
    forwards, _ = search(plan(home, *TPE, "search.prune=true", "search.tasks=3"), tmp_path / "forwards")
    backwards, _ = search(
        plan(home, *TPE, "search.prune=true", "search.tasks=3"), tmp_path / "backwards", lambda t: t[::-1]
    )
    assert scores(backwards) == scores(forwards)
    floor = statistics.median(trial.curve[1] for trial in forwards.trials[:3])
    assert [trial.status for trial in forwards.trials[:6]] == ["completed"] * 3 + [
        "pruned" if trial.curve[1] < floor else "completed" for trial in forwards.trials[3:6]
    ]
    assert "pruned" in [trial.status for trial in forwards.trials]


def test_more_trials_extend_a_search(home, tmp_path):
    whole, _ = search(plan(home, *TPE), tmp_path / "whole")
    search(plan(home, *TPE, "search.trials=7"), tmp_path / "parts")
    extended, runs = search(plan(home, *TPE), tmp_path / "parts")
    assert (scores(extended), runs) == (scores(whole), 2)


def test_a_trials_score_is_the_mean_over_its_seeds(home, tmp_path):
    finished, _ = search(plan(home, "search.trials=1", "search.seeds=3"), tmp_path)
    (trial,) = finished.trials
    each = [job.folder.read_json("manifest.json")["meta"]["val_accuracy"][-1] for job in trial.jobs]
    assert len({job.seed for job in trial.jobs}) == 3
    assert len(set(each)) > 1
    assert trial.val_accuracy == pytest.approx(sum(each) / 3)
