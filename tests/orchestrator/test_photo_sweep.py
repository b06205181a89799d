"""Classes and concepts through the same stages as KANDY."""

import json
import os
from pathlib import Path

import pytest

from orchestrator import UserError, run_sweep
from tests.photo_experiment import CLASSES
from tests.without_ray import plans


def test_concepts_grow_with_the_experiences(photo_sweep):
    arms = photo_sweep.results["arms"]
    assert arms["mc2"]["seeds"][0]["concepts_known"] == [4, 8, 11]
    assert arms["iciap"]["seeds"][0]["concepts_known"] == [11, 11, 11]
    assert "iciap is given the concepts of later classes" in photo_sweep.output.stdout
    assert "concepts.json" in photo_sweep.output.stdout


def test_every_arm_learns_and_says_what_its_buffer_holds(photo_sweep):
    arms = photo_sweep.results["arms"]
    for arm in arms.values():
        assert arm["search"]["tasks"] == 2
        (seed,) = arm["seeds"]
        assert arm["summary"]["avg_accuracy"]["mean"] == pytest.approx(sum(seed["accuracy_matrix"][-1]) / 3)
        assert arm["summary"]["avg_accuracy"]["mean"] > 1 / 3
    assert arms["ncm"]["summary"]["avg_accuracy"]["mean"] == 1
    assert arms["mc2"]["summary"]["probe_accuracy"]["mean"] > 1 / 3
    # Of 12 images, 2 are for test and 2 for validation.
    assert arms["mc2"]["seeds"][0]["memory"]["buffer_share"] == 3 / 8
    assert arms["ncm"]["seeds"][0]["memory"]["buffer_share"] == 0


def test_correcting_concepts_starts_from_the_models_own_accuracy(photo_sweep):
    seed = photo_sweep.results["arms"]["mc2"]["seeds"][0]
    curves = seed["interventions"]["curves"]
    assert (seed["interventions"]["counts"][0], seed["interventions"]["counts"][-1]) == (0, 11)
    assert set(curves) == {"model", "probe", "taught_probe"}
    for order in ("random", "uncertain"):
        assert curves["model"][order][0] == pytest.approx(seed["metrics"]["avg_accuracy"])
        assert curves["probe"][order][0] == pytest.approx(seed["metrics"]["probe_accuracy"])
        assert curves["model"][order][-1] == 1


def test_a_trial_is_given_no_later_class_or_concept(photo_sweep):
    (plan,) = plans(photo_sweep.out.parent / "colours.yaml", photo_sweep.cache, only=["mc2"])
    given = repr(plan.stream.for_search(2))
    assert "'frog'" in given and "'green'" in given
    assert not any(word in given for word in ("'night'", "'sea'", "'dark'", "'wet'", "'test'"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["backbone.tokens=0"], "Set `backbone.tokens`"),
        (["backbone.aligned=false"], "labo, which compares images with texts"),
        (["data.experiences=7"], "there are 6 classes"),
        (["data.order=[0, 1]"], "each number from 0 to 5"),
        (["data.folds=11"], "reach only 10 of them"),
        (["data.path=nowhere"], "nowhere"),
    ],
)
def test_a_bad_combination_is_refused(photo_sweep, tmp_path, overrides, message):
    with pytest.raises(UserError) as refusal:
        run_sweep(
            photo_sweep.out.parent / "colours.yaml",
            overrides=overrides,
            out=tmp_path,
            cache=photo_sweep.cache,
        )
    assert message in str(refusal.value)


def test_a_class_missing_from_the_concept_file_is_named(photo_sweep, tmp_path):
    (tmp_path / "few.json").write_text(json.dumps({name: ["a"] for name in CLASSES if name != "frog"}))
    with pytest.raises(UserError, match="frog"):
        run_sweep(
            photo_sweep.out.parent / "colours.yaml",
            concepts=tmp_path / "few.json",
            out=tmp_path / "run",
            cache=photo_sweep.cache,
        )


@pytest.mark.skipif(not os.environ.get("ORCHESTRATOR_TEST_DATA"), reason="needs real data")
def test_cifar_has_the_papers_concept_counts(photo_sweep):
    data, home = Path(os.environ["ORCHESTRATOR_TEST_DATA"]), photo_sweep.out.parent
    overrides = f"data.path={data / 'cifar-100-python'}", f"concepts.file={data / 'cifar100-concepts.json'}"
    (plan,) = plans(
        "cifar100-small",
        home / "other cache",
        *overrides,
        "backbone.size=32",
        f"backbone={home / 'clip'}",
        only=["cbm-joint"],
    )
    lists, names = plan.concepts.lists.by_class, plan.data.description.groups
    known = [
        {c for task in plan.tasks[:count] for group in task for c in lists[names[group]]}
        for count in range(1, 6)
    ]
    assert list(map(len, known)) == [257, 460, 638, 798, 925]


def test_the_shuffled_control_gives_every_class_the_list_of_another(photo_sweep):
    (plan,) = plans(
        photo_sweep.out.parent / "colours.yaml", photo_sweep.cache, "concepts.shuffle=0", only=["iciap"]
    )
    lists = plan.concepts.lists.by_class
    assert sorted(lists.values()) == sorted(concepts for _, concepts in CLASSES.values())
    assert all(lists[name] != concepts for name, (_, concepts) in CLASSES.items())
