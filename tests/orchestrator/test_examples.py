"""The files in examples/, copied out of the checkout, and a user's own data set and backbone."""

import json
import shutil

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from datagen.common.errors import UserError
from datagen.common.keys import derive_seed
from datagen.common.plugins import search_also
from orchestrator.experiment.dotted import nest
from orchestrator.experiment.files import read_overrides
from orchestrator.pipeline.train_once import train_once
from tests.commands import ROOT, run_command
from tests.photo_experiment import CLASSES, write_photos
from tests.streams import build_stream
from tests.tiny_models import tiny_timm
from tests.without_ray import fill_cache, plans
from trainables.method import Needs
from trainables.registry import build_method
from trainables.training.loop import Learner, backpropagate, run_tasks
from trainables.training.stream import Stream
from trainables.training.worker_group import WorkerGroup

OWN_PARTS = """
import io, torch
from PIL import Image
from datagen import Description, Group, Sample

class Greys:
    def __init__(self, tasks, count):
        self.tasks, self.count = tasks, count
    def describe(self):
        return Description("binary", str(vars(self)), ["light"] * self.tasks, 3 * self.count * self.tasks)
    def read_group(self, index):
        return Group([self.sample(split, row) for split in ("train", "val", "test") for row in range(self.count)])
    def sample(self, split, row):
        Image.new("L", (8, 8), 200 * (row % 2) + row + 10 * len(split)).save(file := io.BytesIO(), "PNG")
        return Sample(split, file.getvalue(), row % 2)

class MeanColour(torch.nn.Module):
    size = 8
    def forward(self, images):
        return images.mean((2, 3))

class Redness(torch.nn.Module):
    size = 224
    def forward(self, images):
        return (images[:, :1] - images[:, 1:2] - images[:, 2:]).amax((2, 3)) - 3
"""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("user") / "my examples")
    tiny_timm(folder / "model")
    (folder / "own_parts.py").write_text(OWN_PARTS)
    return folder


def train(examples, experiment, arm, *overrides, smoke=False):
    overrides = f"backbone={examples / 'model'}", *overrides
    plan = fill_cache(
        plans(examples / experiment, examples / "cache", *overrides, only=[arm], smoke=smoke)[0]
    )
    train_once(str(examples / experiment), arm, read_overrides(overrides), str(examples / "cache"), smoke)
    return plan


def train_again(plan, name):
    """The model that `train` made, and the lines that it must print, with scikit-learn's accuracy."""
    stream, seed, lines = Stream(plan.stream, Needs()), derive_seed(plan.arm.spec.seed, "search", 0), []
    method, val = build_method(name, nest(plan.arm.defaults), stream.shapes, seed), stream.held_out("val")

    def report(learner, _):
        yes = (method.predict(val.inputs()).logits > 0).numpy()
        each = [balanced_accuracy_score(val.labels[val.tasks == t], yes[val.tasks == t, t]) for t in range(3)]
        lines.append(f"task {learner.done} of 3: validation accuracy {np.mean(each[: learner.done]):.3f}")
        return True

    run_tasks(stream, lambda: Learner(method, seed), report)
    return method, lines


def test_own_classes_reach_the_workers_and_an_edit_voids_their_trials(examples, tmp_path, shared_ray):
    examples = shutil.copytree(examples, tmp_path / "edited examples")
    (examples / "own.yaml").write_text(
        "extend: own-method.yaml\nonly: [replay-mlp]\nbackbone: own_parts:MeanColour\nepochs: 60\n"
        "search.trials: 2\ndata: {source: 'own_parts:Greys', tasks: 2, options: {count: 6}}\n"
    )
    command = "sweep", examples / "own.yaml", "--cache", "cache"
    run_command(*command, "--until", "search", cwd=tmp_path, **shared_ray)
    trials = json.loads((tmp_path / "runs" / "own" / "results.json").read_text())["arms"]["replay-mlp"][
        "search"
    ]["trials"]
    assert [trial["status"] for trial in trials] == ["completed"] * 2
    assert max(trial["val_accuracy"] for trial in trials) == 1

    method = examples / "replay_mlp.py"
    method.write_text(method.read_text().replace("nn.ReLU()", "nn.Tanh()"))
    assert "2 trials to do" in run_command(*command, "--dry-run", cwd=tmp_path).stdout


def test_the_example_method_trains_on_the_example_curriculum(examples, capsys):
    easy = "backbone=own_parts:Redness", "lr=0.05", "epochs=60"
    plan = train(examples, "own-method.yaml", "replay-mlp", *easy, smoke=True)
    printed = capsys.readouterr().out.splitlines()
    assert printed == train_again(plan, "replay_mlp:ReplayMLP")[1]
    assert printed[0].endswith("1.000")  # The first task is to find a red object.


def test_the_example_method_replays_what_it_kept_through_each_tasks_own_output(examples, tmp_path):
    search_also([examples])
    stream, rng = Stream(build_stream(tmp_path, tasks=2), Needs()), np.random.default_rng(0)
    method = build_method("replay_mlp:ReplayMLP", {"keep": 3}, stream.shapes, 0)
    method.grow(stream.vocabulary(0))
    method.end_task(stream.task(0, 0))
    (phase,) = method.begin_task(stream.task(1, 0))
    (batch,) = phase.batches(rng)
    assert (np.bincount(batch.tasks).tolist(), len(set(batch.ids)), method.remembered()) == ([3, 16], 19, 3)

    first, first_bias, second, second_bias = method.parameters()
    errors = []
    for x, task, label in zip(batch.inputs()["pooled"], batch.tasks, batch.labels, strict=True):
        yes = torch.sigmoid(second[task] @ (first @ x + first_bias).clamp(min=0) + second_bias[task]).item()
        errors.append(-np.log(yes if label else 1 - yes))
    loss = backpropagate(phase, list(phase.parameters), batch, rng, WorkerGroup())
    assert loss.item() == pytest.approx(np.mean(errors), rel=1e-5)


def test_the_buffer_study(examples, capsys):
    easy = "backbone=own_parts:Redness", "lr=0.05"
    plan = train(examples, "buffer-size.yaml", "cem buffer.size=8", *easy, smoke=True)
    method, lines = train_again(plan, "cem")
    assert (capsys.readouterr().out.splitlines(), method.remembered()) == (lines, 8)
    with pytest.raises(UserError, match=r"Name one arm.*cem buffer\.size=0"):
        train_once(str(examples / "buffer-size.yaml"), None, [], str(examples / "cache"), True)


def test_the_photo_example(examples, capsys):
    write_photos(examples / "my-photos")
    (examples / "concepts.json").write_text(json.dumps({name: lists for name, (_, lists) in CLASSES.items()}))
    train(
        examples,
        "photos.yaml",
        "cbm-joint",
        "backbone.size=64",
        "backbone.tokens=0",
        "lr=0.05",
        f"concepts.file={examples / 'concepts.json'}",
    )
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.startswith("experience 3 of 3") and float(last.split()[-1]) > 0.5


def test_entry_points_name_methods_backbones_and_sources(examples, tmp_path, monkeypatch):
    (info := tmp_path / "lab-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[orchestrator.methods]\nmlp = replay_mlp:ReplayMLP\n"
        "[orchestrator.backbones]\nmean = own_parts:MeanColour\n"
        "[orchestrator.sources]\ngreys = own_parts:Greys\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (examples / "points.yaml").write_text(
        "data: {source: greys, tasks: 2}\narms: {a: {method: mlp, backbone: mean}}"
    )
    (plan,) = plans(examples / "points.yaml", tmp_path, "data.options.count=4")
    assert (plan.arm.method.__name__, plan.shapes["pooled"][0], plan.data.description.images) == (
        "ReplayMLP",
        (3,),
        24,
    )
    with pytest.raises(UserError, match=r"`data\.options` does not fit.*count"):
        plans(examples / "points.yaml", tmp_path)
