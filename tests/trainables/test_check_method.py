"""The contract suite passes every built-in method, and catches each mistake that it names."""

import pytest
import torch

from datagen.plugins import search_also
from tests.commands import ROOT
from trainables import check_method
from trainables.registry import BUILT_IN

QUICK = {"epochs": 8, "lr": 0.03, "batch_size": 16}
MC2 = {**QUICK, "lr": 0.01, "width": 16, "heads": 2, "layers": 1}
CONFIGS = {
    "cem": {**QUICK, "concepts": 4, "embedding": 4},
    "mc2": MC2,
    "mc2-plus": {},
    "cbm": QUICK,
    "label-free-cbm": {**QUICK, "elastic_net": {"iterations": 30}},
    "labo": QUICK,
    "ncm": {},
    "ridge": {},
}

MISTAKES = """
import random, torch
from replay_mlp import ReplayMLP
from trainables import Prediction

class WrongShape(ReplayMLP):
    def grow(self, vocabulary): pass

class Idle(ReplayMLP):
    def loss(self, step): return -super().loss(step)

class Unseeded(ReplayMLP):
    def loss(self, step): return super().loss(step) * (1 + random.random())

class Forgetful(ReplayMLP):
    begun = 0
    def begin_task(self, task):
        self.begun += 1
        return super().begin_task(task) * self.begun

class Peeking(ReplayMLP):
    def predict(self, inputs, interventions=None):
        logits = super().predict(inputs).logits
        return Prediction(logits + 0.1 * logits.mean())

class Alone(ReplayMLP):
    def loss(self, step):
        logits = self.predict(step.inputs).logits.gather(1, step.tasks[:, None])[:, 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, step.labels.float())
"""


@pytest.fixture(scope="module", autouse=True)
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    (folder / "mistaken_methods.py").write_text(MISTAKES)
    search_also([folder, ROOT / "examples"])
    torch.set_num_threads(1)


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_built_in_method_keeps_the_contract(method):
    assert len(check_method(method, CONFIGS[method])) >= 8


def test_the_example_keeps_the_contract_in_under_60_lines():
    assert len(check_method("replay_mlp:ReplayMLP", {"lr": 0.03})) == 8
    assert len((ROOT / "examples" / "replay_mlp.py").read_text().splitlines()) < 60


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("WrongShape", "predicts before training"),
        ("Idle", "learns an easy task"),
        ("Unseeded", "is a function of its seed"),
        ("Forgetful", "resumes to the same bytes"),
        ("Peeking", "predicts each image alone"),
        ("Alone", "gathers for several workers"),
    ],
)
def test_a_mistake_fails_its_own_check(name, check):
    with pytest.raises(AssertionError, match=check):
        check_method(f"mistaken_methods:{name}", {"lr": 0.03})
