"""A user's method gets all that the built-in ones do, through the hooks of `Method`."""

import re
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

from orchestrator import UserError, load_model
from orchestrator.commands.app import app
from tests.without_ray import sweep_here

pytestmark = pytest.mark.usefixtures("home")

METHOD = """
import torch
from trainables import Method, Prediction, SeenObject

class Means(Method):
    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.drop = torch.nn.Dropout()  # No hook takes a name that a layer is likely to have.
        self.register_buffer("means", torch.zeros(0, *shapes["pooled"]))

    def grow(self, vocabulary):
        self.means = torch.nn.functional.pad(self.means, (0, 0, 0, len(vocabulary.outputs) - len(self.means)))

    def end_task(self, task):
        for label in set(task.train.labels.tolist()):
            self.means[label] = task.train[task.train.labels == label].inputs()["pooled"].mean(0)

    def predict(self, inputs, interventions=None):
        pooled = self.drop(inputs["pooled"])
        return Prediction(-torch.cdist(pooled, self.means), concepts=pooled[:, :2])

    def drop_classes(self, samples, classes, concepts):
        self.means = self.means[classes]

    def discovered_names(self):
        return ["warm", "bright"]

    def attention_maps(self, inputs):
        return torch.arange(10.0).view(1, 2, 5).expand(len(inputs["pooled"]), 2, 5)

    def seen_objects(self, inputs, interventions=None):
        return [[SeenObject(0, (100, 100, 600, 600), {"kind": "patch"})] for _ in inputs["pooled"]]
"""
EXPERIMENT = """
data: {source: folder, path: photos, experiences: 2, val_size: 2}
backbone: clip
search: {tasks: 1}
seeds: 1
arms:
  own: {method: "with_hooks:Means"}
  ridge: {method: ridge, skip: true}
"""


@pytest.fixture
def experiment(home):
    Path("with_hooks.py").write_text(METHOD)
    Path("own.yaml").write_text(EXPERIMENT)
    return "own.yaml"


def test_dropping_names_attention_and_objects(experiment):
    model = load_model(sweep_here(experiment, cache="cache", quiet=True).path)
    less = model.forget("photos/banana")
    assert less.outputs == ["apple", "cloud", "frog"]
    assert torch.equal(less.module.means, model.module.means[[0, 2, 3]])
    assert model.concepts == less.concepts == ["warm", "bright"]
    assert model.heatmaps("probes/frog/0.png", ["bright"]).tolist() == [[[6, 7], [8, 9]]]
    assert "object 0: patch" in CliRunner().invoke(app, ["explain", "runs/own", "probes/frog/0.png"]).stdout
    assert re.search(r'alt="patch, object 1"', Path("runs/own/report.html").read_text())


@pytest.mark.parametrize("arm", ["own", "ridge"])
def test_tuning_a_method_without_gradients_is_refused_before_any_work(experiment, arm):
    with pytest.raises(UserError, match=r"trains nothing by gradient\. Remove `backbone\.tune`"):
        sweep_here(experiment, arms=[arm], overrides=["backbone.tune=1"], out="tuned", cache="empty")
    assert not Path("tuned").exists() and not Path("empty/data").exists()
