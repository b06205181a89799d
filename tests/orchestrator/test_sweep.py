"""The main job, through the real command."""

import json
import shutil
import statistics
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator import UserError, load_run, run_sweep
from tests.commands import environment, numbers, run_command
from tests.without_ray import sweep_here

ARMS = [
    "resnet50-continual",
    "resnet50-continual-plain",
    "resnet50-joint",
    "resnet50-joint-plain",
    "resnet50-ridge",
]


@pytest.fixture
def copy(smoke, tmp_path):
    """Arguments for a copy of the finished smoke run."""
    shutil.copytree(smoke.out, tmp_path / "run")
    return {
        "experiment": "kandy2",
        "smoke": True,
        "out": tmp_path / "run",
        "cache": smoke.cache,
        "quiet": True,
    }


def stored_results(folder):
    return {path: path.stat().st_mtime_ns for path in (folder / "arms").glob("*/*/*/manifest.json")}


def test_the_smoke_sweep_prints_a_table_and_no_noise(smoke):
    assert all(arm in smoke.output.stdout for arm in ARMS)
    assert "paper" not in smoke.output.stdout
    starts = (
        "Ray dashboard: http://127.0.0.1:",
        "Downloading",
        "data:",
        "features:",
        "search:",
        "final:",
        "report:",
        "result:",
    )
    assert [line for line in smoke.output.stderr.splitlines() if not line.startswith(starts)] == []


def test_results_have_the_documented_form(smoke):
    results = smoke.results
    assert (results["format"], results["experiment"]) == (1, "kandy2")
    assert set(ARMS) <= set(results["arms"])
    assert all(results["timings"][stage] > 0 for stage in ("data", "features", "search", "final"))
    assert len(results["provenance"]["arms"][ARMS[0]]["models"]["timm/resnet18.a1_in1k"]) == 40

    continual, joint = results["arms"]["resnet50-continual"], results["arms"]["resnet50-joint"]
    assert (continual["search"]["tasks"], joint["search"]["tasks"]) == (2, 3)
    first = continual["search"]["trials"][0]["config"]
    assert (first["replay.weight"], first["triplet.weight"], first["triplet.margin"]) == (1, 1, 1)
    assert (
        continual["best_config"]
        == max(continual["search"]["trials"], key=lambda t: t["val_accuracy"])["config"]
    )
    assert [seed["seed"] for seed in continual["seeds"]] == [0, 1]
    for seed in continual["seeds"]:
        matrix = seed["accuracy_matrix"]
        assert [[cell is None for cell in row] for row in matrix] == [
            [j > z for j in range(3)] for z in range(3)
        ]
        assert seed["metrics"]["avg_accuracy"] == pytest.approx(sum(matrix[2]) / 3)
    scores = [seed["metrics"]["avg_accuracy"] for seed in continual["seeds"]]
    expected = {"mean": statistics.mean(scores), "std": statistics.stdev(scores), "n": 2}
    assert continual["summary"]["avg_accuracy"] == pytest.approx(expected)
    assert len(joint["seeds"][0]["accuracy_matrix"]) == 1
    assert joint["summary"]["avg_forgetting"]["mean"] is None
    assert results["arms"]["resnet50-ridge"]["summary"]["avg_accuracy"]["mean"] > 0.6


def test_every_trial_is_a_row_of_the_parquet_table(smoke):
    rows = pq.read_table(smoke.out / "trials.parquet").to_pylist()
    arms = smoke.results["arms"]
    assert [(row["arm"], row["val_accuracy"]) for row in rows] == [
        (name, trial["val_accuracy"]) for name, arm in arms.items() for trial in arm["search"]["trials"]
    ]
    assert sum(row["best"] for row in rows) == len(arms)


def test_the_same_command_reuses_everything_offline_and_without_ray(smoke, copy):
    before = stored_results(copy["out"])
    again = run_command(
        "sweep", "kandy2", "--smoke", "--out", copy["out"], "--cache", smoke.cache, HF_HUB_OFFLINE="1"
    )
    assert "dashboard" not in again.stderr
    assert "final: reused" in again.stderr
    assert load_run(copy["out"]).results["timings"] == smoke.results["timings"]
    assert before and stored_results(copy["out"]) == before
    assert numbers(load_run(copy["out"]).results) == numbers(smoke.results)


def test_fewer_arms_seeds_or_trials_lose_nothing(smoke, copy):
    run = run_sweep(**copy, arms=["resnet50-joint"], seeds=1, trials=1, until="final")
    assert numbers(run.results) == numbers(smoke.results)


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"lr": 0.01}, "`fixed.lr` was 0.001 and is now 0.01"),
        ({"data.seed": 3}, "`data.seed` was 0 and is now 3"),
        ({"search.tasks": 1}, "`search.tasks` was 2 and is now 1"),
        ({"triplet.margin": 4}, "`space.triplet.margin` was [1.0, 4.0] and is now not set"),
    ],
)
def test_a_changed_arm_is_refused_by_field(copy, overrides, named):
    before = (copy["out"] / "results.json").read_bytes(), stored_results(copy["out"])
    with pytest.raises(UserError, match="--redo") as refusal:
        run_sweep(**copy, overrides=overrides)
    assert named in str(refusal.value)
    assert ((copy["out"] / "results.json").read_bytes(), stored_results(copy["out"])) == before


def test_redo_replaces_one_arm_and_survives_a_diverged_trial(smoke, copy):
    overrides = {"space.lr": [1e30, 0.001], "search.trials": 2, "fixed.lr": 1e30}
    arm = "resnet50-joint-plain"
    run = sweep_here(
        **copy, arms=[arm], overrides=overrides, redo="search", seeds=1, evaluate_on="val", until="final"
    )
    redone = run.results["arms"][arm]
    diverged, fine = redone["search"]["trials"]
    assert (diverged["status"], diverged["val_accuracy"], fine["status"]) == ("failed", None, "completed")
    assert "Diverged" in diverged["cause"]
    assert (redone["best_config"]["lr"], redone["evaluated_on"]) == (0.001, "val")
    assert numbers(run.results)[ARMS[0]] == numbers(smoke.results)[ARMS[0]]
    assert numbers(json.loads((copy["out"] / "history" / "results-1.json").read_text())) == numbers(
        smoke.results
    )


def test_a_dry_run_says_what_is_left_and_writes_nothing(smoke, tmp_path, capsys):
    run_sweep("kandy2", smoke=True, out=tmp_path / "run", cache=smoke.cache, dry_run=True)
    plan = capsys.readouterr().out
    assert "72 images in 3 tasks: stored" in plan
    assert "resnet50-continual, grid on 2 tasks: 2 trials to do" in plan
    assert f"in {tmp_path / 'run'}" in plan
    assert list(tmp_path.iterdir()) == []


def test_a_run_folder_in_use_is_refused(copy):
    with hold(Folder(copy["out"]), wait=False), pytest.raises(UserError, match="in use"):
        run_sweep(**copy)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"experiment": "kandy3"}, "Did you mean 'kandy2'"),
        ({"arms": ["resnet50-continal"]}, "Did you mean 'resnet50-continual'"),
        ({"overrides": ["epoch=3"]}, "Did you mean 'epochs'"),
        ({"overrides": ["lr=-1"]}, "greater than 0"),
        ({"seeds": 0}, "--seeds 0"),
        ({"workers": 10_000}, "Give --workers"),
        ({"until": "serach"}, "Did you mean 'search'"),
        ({"out": "/proc/run"}, "Give --out a folder that you can write to"),
        ({"overrides": ["backbone=pixels"], "arms": ARMS[:1]}, "Name a model in `backbone`"),
        ({"overrides": ["backbone=pixels"], "arms": ["multiscale-continual"]}, "remove `taps`"),
        ({"overrides": ["backbone.views=100000000"]}, "on a larger disk"),
    ],
)
def test_bad_input_is_refused_before_any_work(smoke, tmp_path, arguments, message):
    usual = {"experiment": "kandy2", "smoke": True, "out": tmp_path / "run", "cache": tmp_path / "cache"}
    with pytest.raises(UserError) as refusal:
        run_sweep(**{**usual, **arguments})
    assert message in str(refusal.value)
    assert not (tmp_path / "cache" / "data").exists()


def test_a_folder_with_other_files_is_left_alone(smoke, tmp_path):
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        run_sweep("kandy2", smoke=True, out=tmp_path, cache=smoke.cache)
    assert (tmp_path / "results.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"PATH": "/nowhere"}, "SWI-Prolog"), ({"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "empty"}, "resnet18")],
)
def test_what_the_machine_lacks_gives_exit_code_2(smoke, tmp_path, variables, message):
    shutil.copytree(smoke.cache / "facts", tmp_path / "cache" / "facts")
    done = run_command("sweep", "kandy2", "--smoke", "--cache", "cache", cwd=tmp_path, expect=2, **variables)
    assert message in done.stderr


def test_help_imports_neither_torch_nor_ray():
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "sweep", "--help"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--evaluate-on" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "ray"}
