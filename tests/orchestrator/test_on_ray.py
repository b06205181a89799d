"""One sweep on its own Ray, watched in the dashboard. Its workers die, one arm raises, and another hangs."""

import json
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.browser import chromium
from tests.commands import command_line, environment, numbers
from tests.dashboard import Dashboard
from tests.without_ray import sweep_here

pytestmark = pytest.mark.ray

EXPERIMENT = """
data: {source: kandy, curriculum: kandy2, tasks: 3, train_size: 10, val_size: 4, test_size: 4}
backbone: scripts.small_backbone:SmallBackbone
seeds: 2
search: {tasks: 2}
arms:
  café:
    stack: 2
    cpus: 2
    method: troubled:Mortal
    fixed: {concepts: 6, embedding: 4, epochs: 2, batch_size: 5, lr: 0.002}
    space: {lr: {low: 1e-4, high: 1e-1, log: true}}
    search: {trials: 8}
  broken: {method: "troubled:Broken"}
  stuck: {method: "troubled:Stuck", timeout: 3}
"""
TOKEN = f"hf_{secrets.token_hex(17)}"
SHOWN = (
    "v0/actors?detail=1",
    "v0/tasks?detail=1&limit=1000",
    "jobs/",
    "train/v2/runs/v1",
    "data/datasets/01000000",
)
METHODS = """
import os, pathlib, time
import ray.train
from ray.train.v2._internal.execution.context import get_train_context
from trainables.baselines.ridge import Ridge
from trainables.cem.method import CEM

HERE = pathlib.Path(__file__).parent

class Mortal(CEM):
    "After its first task, the first trial and the first final run each wait for the test, and then die once."
    "In its last task, the final run then loses Train's controller. Its CPUs are all there are."

    def end_task(self, task):
        super().end_task(task)
        stage = "final" if len(self.outputs_) == 3 else "search"
        if task.index == 1 and self.config.lr == float(os.environ.get(f"LR_{stage}", self.config.lr)):
            if (HERE / stage).exists():
                if stage == "final":
                    (HERE / "checkpoint").write_text(ray.train.get_checkpoint().path)
                (HERE / f"{stage}-waits").write_text(str(len(os.environ["HF_TOKEN"])))
                while (HERE / stage).exists():
                    time.sleep(0.1)
                os._exit(1)
        if task.index == 2 and (HERE / "controller").exists():
            (HERE / "controller").unlink()
            ray.kill(get_train_context().controller_actor)
            time.sleep(600)

    def grow(self, vocabulary):
        self.outputs_ = vocabulary.outputs
        super().grow(vocabulary)

class Broken(Ridge):
    def end_task(self, task):
        open(HERE / "absent.txt")

class Stuck(Ridge):
    def end_task(self, task):
        time.sleep(600)
"""


def until(condition, driver):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert driver.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    home = tmp_path_factory.mktemp("on-ray")
    (home / "story.yaml").write_text(EXPERIMENT, encoding="utf-8")
    (home / "troubled.py").write_text(METHODS)
    for stage in ("search", "final", "controller"):
        (home / stage).touch()
    seen, errors = SimpleNamespace(home=home, run=home / "runs" / "story"), home / "errors"
    command = command_line("sweep", "story.yaml", "--cache", "cache", "--until", "final")
    with chromium() as browser, errors.open("w") as file:
        driver = subprocess.Popen(
            command, cwd=home, env=environment(LR_search="0.002", HF_TOKEN=TOKEN), stderr=file
        )
        try:
            until((home / "search-waits").exists, driver)
            dashboard = Dashboard(browser.new_page(), re.search("Ray dashboard.*", errors.read_text())[0])
            seen.features = dashboard.row("Ray Data Overview", "story-features", "FINISHED").inner_text()
            trial = dashboard.row("Task Table", "story/café/trial-0 lr=0.002", "RUNNING")
            seen.trial = dashboard.log_of(trial, "validation accuracy")
            (home / "search").unlink()
            until((home / "final-waits").exists, driver)
            final = dashboard.row("Task Table", "story/café/seed-0+1 lr=", "(Ray Train)", "RUNNING")
            seen.rows = [row.inner_text() for row in dashboard.page.get_by_role("row").all()]
            seen.final = dashboard.log_of(final, "validation accuracy")
            seen.shown = {path: dashboard.ask(path) for path in SHOWN}
            seen.checkpoint = load_file(f"{(home / 'checkpoint').read_text()}/model.safetensors")
            (home / "final").unlink()
            seen.code = driver.wait(600)
        finally:
            driver.kill()
            print(errors.read_text())
    seen.errors, seen.results = errors.read_text(), json.loads((seen.run / "results.json").read_text())
    return seen


def test_the_dashboard_shows_a_running_trial_and_a_train_run_with_their_configs_and_scores(sweep):
    arm = sweep.results["arms"]["café"]
    trial_score = arm["search"]["trials"][0]["val_curve"][0]
    assert f"story/café/trial-0, task 1 of 2: validation accuracy {trial_score:.3f}" in sweep.trial
    assert '"lr": 0.002' in sweep.trial
    (manifest,) = sweep.run.glob("arms/caf-*/seeds/0-*/manifest.json")
    final_score = json.loads(manifest.read_text())["meta"]["val_accuracy"][0]
    assert f"story/café/seed-0, task 1 of 3: validation accuracy {final_score:.3f}" in sweep.final


def test_ended_trials_stay_listed_with_their_states_and_trains_polls_do_not(sweep):
    def states(name):
        return {re.search("FINISHED|FAILED|RUNNING", row)[0] for row in sweep.rows if name in row}

    assert states("story/café/trial-0 ") == {"FAILED", "FINISHED"} and states("story/café/trial-7 ") == {
        "FINISHED"
    }
    assert states("story/broken/trial-0") == {"FAILED"} and not states("poll_status")


def test_ray_data_counts_the_images(sweep):
    images = sum(np.load(file).shape[1] for file in sweep.home.glob("cache/features/*/*/pooled.npy"))
    assert f"story-features-of-{images}-images" in sweep.features
    blocks = len(list(sweep.home.glob("cache/features/*/*/pooled.npy")))
    assert f"{blocks} / {blocks}" in sweep.features
    datasets = sweep.shown["data/datasets/01000000"]["datasets"]
    features = next(each for each in datasets if "features" in each["dataset"])
    assert [features["total_rows"], list(features["operators"])[-1]["name"]] == [
        images,
        "MapBatches(decode)->MapBatches(ModelActor)",
    ]


def test_tune_has_each_trials_hyperparameters_and_score(sweep):
    log = (sweep.run / "logs" / "ray.log").read_text()
    for trial in sweep.results["arms"]["café"]["search"]["trials"]:
        config, scores = {"lr": trial["config"]["lr"]}, {"task": 2, "val_accuracy": trial["val_accuracy"]}
        assert f"story/café/trial-{trial['number']} with the config {config}: {scores}" in log


def test_train_knows_its_run_by_name_with_the_chosen_hyperparameters(sweep):
    (run,) = sweep.shown["train/v2/runs/v1"]["train_runs"]
    assert run["name"].endswith("seed-0+1") and run["status"] == "RUNNING"
    assert run["run_settings"]["train_loop_config"] == {
        "lr": sweep.results["arms"]["café"]["best_config"]["lr"]
    }


def test_the_hubs_token_reaches_the_workers_and_no_file_log_or_metadata(sweep):
    assert {(sweep.home / f"{stage}-waits").read_text() for stage in ("search", "final")} == {str(len(TOKEN))}
    logs = Path(re.search("its workers: (.*)", (sweep.run / "logs" / "ray.log").read_text())[1])
    files = [file for home in (sweep.home, logs.parent) for file in home.rglob("*") if file.is_file()]
    assert any(file.name == "gcs_server.out" for file in files)
    assert [file for file in files if TOKEN.encode() in file.read_bytes()] == []
    assert "ModelActor" in (shown := json.dumps(sweep.shown)) and TOKEN not in shown


def test_trains_checkpoint_holds_the_replay_buffer_and_train_leaves_no_file(sweep):
    assert any(name.startswith("buffer.") and len(values) == 10 for name, values in sweep.checkpoint.items())
    assert not list(sweep.run.glob("arms/*/*/.*"))


def test_each_restart_is_announced_with_its_cause(sweep):
    assert [line for line in sweep.errors.splitlines() if "restarts" in line] == [
        "story/café/trial-0 restarts from its last checkpoint, because its worker died.",
        *["story/café/seed-0+1 restarts from its last checkpoint, because one of its processes died."] * 2,
    ]


def test_bad_arms_fail_alone_and_the_users_own_traceback_comes_first(sweep):
    ending = sweep.errors[sweep.errors.index("Traceback") :].splitlines()
    assert ending[1].startswith(f'  File "{sweep.home}/troubled.py"') and sweep.code == 1
    assert "story/broken/trial-0 raised FileNotFoundError" in "".join(ending)
    assert "story/stuck/trial-0 finished no task in 3 seconds" in "".join(ending)
    assert {name: arm["finished"] for name, arm in sweep.results["arms"].items()} == {
        "café": True,
        "broken": False,
        "stuck": False,
    }


def test_the_search_and_the_numbers_are_those_of_an_undisturbed_sweep_without_ray(sweep, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    home = sweep.home
    calm = sweep_here(home / "story.yaml", arms="café", out=home / "calm", cache=home / "own", until="final")
    assert numbers(calm.results)["café"] == numbers(sweep.results)["café"]
    features = [
        {f.parts[-3:]: f.read_bytes() for f in home.glob(f"{c}/features/*/*/*.npy")} for c in ("own", "cache")
    ]
    assert features[0] == features[1] != {}
