"""A key changes with the numbers, and with nothing else."""

import sys
from dataclasses import replace
from types import ModuleType

import pytest
from pydantic import create_model

from datagen.storage.folder import Folder
from orchestrator.experiment.schema import Arm
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.run_json import Storage
from orchestrator.upgrade.run_folders import UPGRADES
from tests.released.comparing import new_since, sweep, written
from tests.without_ray import plans
from trainables.baselines.ridge import Ridge
from trainables.registry import BUILT_IN

PINNED = {"data": "7ebf12820a3ecc36", "features": "48ff99d515305698", "arm": "2665b6c79004f377"}
PINNED_RUNS = ("83f119902a5d476e", "36b5e77291579a63")


def with_a_new_key(model):
    return create_model(model.__name__, __base__=model, novelty=(int, 7))


def test_each_stages_key_is_pinned(study):
    (plan,) = plans("kandy.yaml", "empty", only=["cem"])
    assert {"data": plan.data.key, "features": plan.features.key, "arm": plan.key} == PINNED
    folder = ArmFolder(Folder("run"), Storage(key=plan.key, keyed=["lr"]), UPGRADES)
    assert (folder.trial_key({"lr": 0.01}, 0), folder.final_key({"lr": 0.01}, "test")) == PINNED_RUNS


def test_moving_a_method_and_giving_it_a_default_key_redoes_nothing(study, monkeypatch):
    sweep("kandy.yaml", cache="cache", out="runs/new", arms=["ridge"], until="final")
    before, moved = written(), ModuleType("trainables.baselines.moved")
    moved.Ridge = type(
        "Ridge", (Ridge,), {"__module__": moved.__name__, "Config": with_a_new_key(Ridge.Config)}
    )
    monkeypatch.setitem(sys.modules, moved.__name__, moved)
    monkeypatch.setitem(BUILT_IN, "ridge", f"{moved.__name__}:Ridge")
    arm = sweep("kandy.yaml", cache="cache", out="runs/new", arms=["ridge"], until="final").results["arms"][
        "ridge"
    ]
    assert (arm["best_config"]["novelty"], len(arm["seeds"]), new_since(before)) == (7, 1, [])


@pytest.mark.parametrize("section", ["search", "data", "backbone"])
def test_a_new_key_of_an_arm_changes_its_key_only_away_from_its_default(study, monkeypatch, section):
    (plan,) = plans("kandy.yaml", "empty", only=["cem"])
    grown = with_a_new_key(Arm.model_fields[section].annotation)
    monkeypatch.setattr(
        "orchestrator.plan.arm.Arm", create_model("Arm", __base__=Arm, **{section: (grown, ...)})
    )

    def key_with(**values):
        new = grown(**getattr(plan.arm.spec, section).model_dump(exclude_unset=True), **values)
        return replace(plan, arm=replace(plan.arm, spec=plan.arm.spec.model_copy(update={section: new}))).key

    assert key_with() == PINNED["arm"] != key_with(novelty=8)
