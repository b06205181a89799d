"""The contract suite passes every built-in method, and catches each mistake that it names."""

import re

import pytest

from datagen.common.plugins import search_also
from tests.commands import ROOT
from trainables import check_method
from trainables.registry import BUILT_IN, method_class

QUICK = {"epochs": 8, "lr": 0.03, "batch_size": 16}
MC2 = {**QUICK, "epochs": 4, "lr": 0.01, "width": 16, "heads": 2, "layers": 1}
CONFIGS = {
    "cem": {**QUICK, "concepts": 4, "embedding": 4},
    "mc2": MC2,
    "mc2-plus": {},
    "cbm": QUICK,
    "label-free-cbm": {**QUICK, "elastic_net": {"iterations": 30}},
    "labo": QUICK,
    "ci-cbm": {**QUICK, "elastic_net": {"iterations": 30}},
    "cem-supervised": {**QUICK, "embedding": 4},
    "ncm": {},
    "objects-rules": {},
    "ridge": {},
    "grounded": {"by_class": 0.5},
    "finetune": {**QUICK, "epochs": 2},
    "lwf": {**QUICK, "epochs": 2},
    "er": {**QUICK, "epochs": 2},
    "der++": {**QUICK, "epochs": 2, "hidden": 8, "buffer": {"size": 30}},
    "fecam": {},
    "ranpac": {"units": 50},
    "concil": {"to_concepts": {"units": 50}, "to_classes": {"units": 50}},
    "zero-shot": {},
}

MISTAKES = """
import random, torch
from replay_mlp import ReplayMLP
from trainables import Method, Needs, Prediction

class WrongShape(ReplayMLP):
    def grow(self, vocabulary): pass

class WrongConcepts(Method):
    kinds = ("classes",)
    Config = ReplayMLP.Config
    @classmethod
    def needs(cls, config): return Needs(concepts=True)
    def predict(self, inputs, interventions=None):
        return Prediction(inputs["pooled"][:, :2], inputs["pooled"][:, :1])

class Diverging(ReplayMLP):
    def loss(self, step): return super().loss(step) * torch.inf

class Idle(ReplayMLP):
    def loss(self, step): return -super().loss(step)

class Unseeded(ReplayMLP):
    def loss(self, step): return super().loss(step) * (1 + random.random())

class Forgetful(ReplayMLP):
    begun = 0
    def begin_task(self, task):
        self.begun += 1
        return super().begin_task(task) * self.begun

class CountsGrowth(ReplayMLP):
    # A checkpoint repeats every `grow`, and a saved model only the last.
    grown = 0
    def grow(self, vocabulary):
        super().grow(vocabulary)
        self.grown += 1

class SavedOutputsDiffer(CountsGrowth):
    def predict(self, inputs, interventions=None):
        sign = 1 if len(self.kept) <= self.grown * self.config.keep else -1
        return Prediction(sign * super().predict(inputs).logits)

class SavedConceptsDiffer(CountsGrowth):
    def predict(self, inputs, interventions=None):
        return Prediction(super().predict(inputs).logits, inputs["pooled"] + self.grown)

class TakesNotes(ReplayMLP):
    def __init__(self, config, shapes):
        super().__init__(config, shapes)
        self.register_buffer("last", torch.zeros(()))
    def predict(self, inputs, interventions=None):
        self.last.copy_(inputs["pooled"].mean())
        return super().predict(inputs)

class NaNIsOff(ReplayMLP):
    def predict(self, inputs, interventions=None):
        logits = super().predict(inputs).logits
        return Prediction(logits if interventions is None else logits * interventions.nan_to_num(), logits)

class Peeking(ReplayMLP):
    def predict(self, inputs, interventions=None):
        logits = super().predict(inputs).logits
        return Prediction(logits + 0.1 * logits.mean())

class Alone(ReplayMLP):
    def loss(self, step):
        logits = self.predict(step.inputs).logits.gather(1, step.tasks[:, None])[:, 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, step.labels.float())

class AloneAndStrict(ReplayMLP):
    def loss(self, step):
        own = torch.nn.functional.one_hot(step.tasks, self.head.out_features)
        logits = (self.predict(step.inputs).logits * own).sum(1)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, step.labels.float())
"""
FAULTS = {
    "predicts before training": {
        "WrongShape": "logits must have the shape [images, outputs], not [18, 1]",
        "WrongConcepts": "Concept logits must have a row for each image",
    },
    "learns an easy task": {"Idle": "Its accuracy is 0.00", "Diverging": "Diverged"},
    "is a function of its seed": {"Unseeded": "Two runs differ"},
    "resumes to the same bytes": {"Forgetful": "does not survive a checkpoint"},
    "predicts the same when saved": {
        "SavedOutputsDiffer": "must rebuild the model",
        "SavedConceptsDiffer": "must rebuild the model",
    },
    "predicts each image alone": {
        "Peeking": "learns from the images",
        "TakesNotes": "learns from the images",
    },
    "keeps concepts that are not set": {"NaNIsOff": "An intervention of NaN"},
    "gathers for several workers": {"Alone": "The loss changes", "AloneAndStrict": "The loss raises"},
}
"""For each check, in order, a faulty method for each way to fail it, with a part of its message."""
EASY = {"lr": 0.03, "epochs": 5}


@pytest.fixture(scope="module", autouse=True)
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    (folder / "mistaken_methods.py").write_text(MISTAKES)
    search_also([folder, ROOT / "examples"])


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_built_in_method_keeps_the_contract(method):
    expected = [f"{kind}: {check}" for kind in method_class(method).kinds for check in FAULTS]
    assert check_method(method, CONFIGS[method]) == expected


def test_the_example_passes_every_check_and_every_check_has_a_faulty_method():
    tripped = [f"binary: {check}" for check, methods in FAULTS.items() if methods]
    assert check_method("replay_mlp:ReplayMLP", EASY) == tripped, "Give each check a faulty method in FAULTS."


def test_the_example_has_under_60_lines():
    assert len((ROOT / "examples" / "replay_mlp.py").read_text().splitlines()) < 60


@pytest.mark.parametrize(("check", "name"), [(check, name) for check in FAULTS for name in FAULTS[check]])
def test_a_mistake_fails_its_own_check(check, name):
    with pytest.raises(AssertionError, match=rf"{check}'\. .*{re.escape(FAULTS[check][name])}"):
        check_method(f"mistaken_methods:{name}", EASY)
