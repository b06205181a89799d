"""`status` in the states that `test_workers.py` does not reach."""

import shutil

import pytest

from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator.commands.status_lines import describe_progress
from orchestrator.run_folder.status_json import STATUS
from orchestrator.upgrade.run_folders import open_run
from tests.commands import run_command

ARM = "resnet50-continual"
DONE = {"state": "done", "worked": True, "seconds": 61}
HALF = {"state": "running", "worked": True, "done": 3, "total": 6, "unit": "tasks", "seconds_left": 4000}


@pytest.fixture
def run(smoke, tmp_path):
    return open_run(Folder(shutil.copytree(smoke.out, tmp_path / "run")))


def shown(run):
    return "\n".join(describe_progress(run))


def test_a_finished_sweep_shows_its_best_trials(smoke):
    text, arm = run_command("status", smoke.out).stdout, smoke.results["arms"][ARM]
    best = max(trial["val_accuracy"] for trial in arm["search"]["trials"])
    assert text.startswith("kandy2: finished\n")
    assert f"{ARM}: 2 of 2 trials, 2 of 2 seeds\n  best trial: validation accuracy {best:.3f} with " in text


def test_the_time_left_is_shown_only_while_the_sweep_lives(run):
    run.folder.write_json(STATUS, {"stages": {"data": HALF}, "failure": None})
    with hold(run.folder, wait=False):
        assert "running, 3 of 6 tasks, 1 h 6 min left\n  features  not begun" in shown(run)
    assert "the same command resumes it\n  data      interrupted, 3 of 6 tasks\n" in shown(run)


def test_a_run_that_is_nearly_done_is_not_shown_as_done(run):
    nearly = {**HALF, "done": 0.96, "total": 1, "unit": "runs"}
    run.folder.write_json(STATUS, {"stages": {"final": nearly}, "failure": None})
    assert "interrupted, 0.9 of 1 runs" in shown(run)


def test_a_sweep_that_was_told_to_stop_says_where(run):
    run.folder.write_json(STATUS, {"stages": {"data": DONE, "features": DONE}, "failure": None})
    assert shown(run).startswith("kandy2: stopped after features\n  data      done in 1 min 1 s")


def test_a_failed_trial_comes_with_its_cause(run):
    search = run.arms()[ARM].read_search()
    trial = search.trials[1]
    trial.status, trial.val_accuracy, trial.cause = "failed", None, "Diverged: the loss was nan."
    run.arms()[ARM].write_search(search)
    (line,) = (line for line in shown(run).splitlines() if "failed trial" in line)
    assert "triplet.margin=" in line
    assert line.endswith("Diverged: the loss was nan.")


def test_a_folder_without_a_record_is_a_starting_sweep_or_a_mistake(tmp_path):
    with hold(Folder(tmp_path), wait=False):
        assert shown(open_run(tmp_path)) == f"{tmp_path}: starting"
    assert "is no run" in run_command("status", tmp_path, expect=2).stderr
