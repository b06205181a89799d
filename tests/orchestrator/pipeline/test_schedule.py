"""Results as they come: the order of the arms, their rows, the growing report and the time left."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from orchestrator import load_run
from orchestrator.engine.cluster.capacity import Capacity
from orchestrator.engine.in_process import InProcess
from orchestrator.pipeline.expected_seconds import cheapest_first
from orchestrator.pipeline.progress.time_left import Part, seconds_left, spend
from orchestrator.pipeline.work_queue import WorkQueue
from tests.commands import command_line, environment, numbers
from tests.without_ray import plans, sweep_here
from trainables.jobs.job import Resources

EXPERIMENT = """
data: {source: kandy, curriculum: kandy2, tasks: 2, train_size: 10, val_size: 4, test_size: 4}
backbone: scripts.small_backbone:SmallBackbone
seeds: 1
arms:
  slow: {method: "waiting:Waiting", concepts: 4, embedding: 2, epochs: 30}
  quick: {method: ridge}
"""
METHOD = """
import os, pathlib, time
from trainables.cem.method import CEM

class Waiting(CEM):
    def end_task(self, task):
        here = pathlib.Path(__file__).parent
        (here / "priority").write_text(str(os.nice(0)))
        while (here / "wait").exists():
            time.sleep(0.1)
"""


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "waiting", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    Path("two.yaml").write_text(EXPERIMENT)
    Path("waiting.py").write_text(METHOD)
    return "two.yaml"


def test_shared_inputs_count_only_for_the_first_arm_that_needs_them(tmp_path):
    arms = ["resnet50-continual", "resnet50-ridge", "objects-rules", "objects-cem"]
    cem, ridge, rules, _ = found = plans("kandy2", tmp_path, only=arms, smoke=True)
    seconds = {("features", cem.features.key): 100, ("features", rules.features.key): 10}
    seconds |= {("final", arm): own for arm, own in zip(arms, (5, 1, 20, 150), strict=True)}
    ordered = cheapest_first(found, {**seconds, ("data", ridge.data.stored.key): 7})
    assert [(each.plan.arm.name, each.inputs) for each in ordered] == [
        ("objects-rules", 17),
        ("resnet50-ridge", 100),
        ("resnet50-continual", 0),
        ("objects-cem", 0),
    ]


def test_the_cheap_arm_gets_its_row_before_the_other_is_searched(experiment, capsys):
    run = sweep_here(experiment, cache="cache", until="final")
    lines = [
        line for line in capsys.readouterr().err.splitlines() if line.startswith(("result", "search: done"))
    ]
    accuracy = run.results["arms"]["quick"]["summary"]["avg_accuracy"]["mean"]
    assert lines[0].startswith(f"result: quick on test data: accuracy {accuracy:.3f}, chance 0.500")
    assert lines[1].startswith("search: done") and lines[2].startswith("result: slow")
    assert list(run.results["arms"]) == ["slow", "quick"]


@pytest.mark.ray
def test_ctrl_c_leaves_a_report_of_the_finished_arm_while_the_other_runs_beside_it(experiment):
    Path("wait").touch()
    command = ["nice", "-n", "3", *command_line("sweep", experiment, "--cache", "cache")]
    with subprocess.Popen(
        command,
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        for line in driver.stderr:
            if line.startswith("result: quick"):
                break
        while driver.poll() is None and not Path("priority").exists():
            time.sleep(0.1)
        driver.send_signal(signal.SIGINT)
        assert "Traceback" not in driver.stderr.read()
    assert (driver.returncode, Path("priority").read_text()) == (130, str(min(19, 3 + os.nice(0))))
    arms = json.loads(Path("runs/two/results.json").read_text())["arms"]
    assert (arms["quick"]["finished"], arms["slow"]["finished"]) == (True, False)
    page = Path("runs/two/report.html").read_text()
    assert (
        f"{arms['quick']['summary']['avg_accuracy']['mean']:.3f}" in page and "slow has not finished" in page
    )

    Path("wait").unlink()
    sweep_here(experiment, cache="cache", until="final", quiet=True)
    undisturbed = sweep_here(experiment, cache="cache", out="whole", until="final", quiet=True)
    assert numbers(load_run("runs/two").results) == numbers(undisturbed.results)


def test_train_imports_no_ray_even_with_an_empty_cache(experiment):
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator.train", experiment, "--arm", "quick"]
    done = subprocess.run([*command, "--cache", "cache"], env=environment(), capture_output=True, text=True)
    assert "task 2 of 2: validation accuracy" in done.stdout, done.stderr
    assert re.search(r"\| +torch$", done.stderr, re.M) and not re.search(r"\| +ray$", done.stderr, re.M)


def test_the_time_left_follows_the_pace_of_the_most_similar_work():
    features = Part("features", "a", expected=100, busy=1)
    search, final = Part("search", "a", expected=10, busy=3), Part("final", "a", expected=20)
    other, data = Part("final", "b", expected=50), Part("data", "b", expected=35)
    parts = [features, search, final, other, data]
    spend(parts, 40)
    assert (features.spent, search.spent, seconds_left(parts)) == (10, 30, None)
    features.done, search.done = 0.25, 1
    # Features take 0.4 s for each expected one, and training 3 s. All that was measured took 40 s for 35.
    assert seconds_left(parts, "final") == pytest.approx(3 * (20 + 50))
    assert seconds_left(parts) == pytest.approx(0.4 * 75 + 3 * (20 + 50) + 40)


def test_a_long_stage_has_its_own_pace_after_a_minute_however_little_of_it_is_done():
    data, features = Part("data", "", 10, done=1, spent=1), Part("features", "", 100, done=0.01, spent=59)
    assert seconds_left([data, features]) == pytest.approx(0.1 * 99)
    features.spent = 60
    assert seconds_left([data, features]) == pytest.approx(60 * 99)
    features.done = 0
    assert seconds_left([data, features]) == pytest.approx(0.1 * 100)


def test_features_leave_room_for_earlier_arms_and_take_it_once_those_are_done(experiment, monkeypatch):
    pools, coming = [], [Resources()] * 3
    monkeypatch.setattr(InProcess, "capacity", Capacity(cpus=4, gpus=0, nodes=1))
    monkeypatch.setattr(WorkQueue, "coming", lambda _: coming if len(pools) == 1 and not ended else [])
    monkeypatch.setattr("orchestrator.pipeline.stages.features._IMAGES_AN_ACTOR", 1)
    ended, usual = [], InProcess.map

    def map_(self, step, work, items, pool):
        pools.append((step, pool.size, items))
        for item in usual(self, step, work, items, pool):
            ended.extend([item] * (step == "features"))
            yield item

    monkeypatch.setattr(InProcess, "map", map_)
    sweep_here(experiment, cache="cache", arms="quick", until="features", quiet=True)
    shards = len(list(Path("cache").glob("features/*/*/manifest.json")))
    assert pools[1:] == [("features", 1, shards), ("features", 4, shards - 1)]
