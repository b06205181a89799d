"""True concepts never take a method below where it began, in its default config."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from datagen.storage.folder import Folder
from tests.trainables.grounded.test_grounded import made_up_world
from tests.trainables.mc2.class_streams import SMALL_MC2, named_stream, trained
from tests.trainables.own_labels import noisy_labels_stream
from trainables.evaluation.interventions import intervention_curves
from trainables.parts.corrections import ConceptLevels, aligned_weights, toward_classes


def curves(plan, name, config):
    method, stream = trained(plan, name, config)
    vocabulary, rng = stream.vocabulary(plan.steps - 1), np.random.default_rng(0)
    found = intervention_curves(method, stream.held_out("test"), vocabulary, plan.scenario, rng).curves
    return [curve for head in found.values() for curve in head.values()]


def with_lists(plan, listed):
    """`listed` gives a class's concepts from those that it had."""
    tasks = (tuple(replace(group, concepts=listed(group.concepts)) for group in task) for task in plan.tasks)
    return replace(plan, tasks=tuple(tasks))


def test_concepts_that_no_class_has_do_not_carry_the_cbms_answer(tmp_path):
    plan = made_up_world(Folder(tmp_path), size=12, noise=0.3)
    plan = replace(plan, given_concepts=tuple(f"absent {number}" for number in range(100)))
    for curve in curves(plan, "cbm", {}):
        assert min(curve) == curve[0] < curve[-1] - 0.05


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("cbm", {"lr": 0.02}),
        ("label-free-cbm", {"lr": 0.02, "elastic_net": {"iterations": 50}}),
        ("mc2", {**SMALL_MC2, "layers": 1}),
    ],
)
def test_concepts_that_cannot_tell_all_classes_apart_take_nothing_away(tmp_path, name, config):
    """Six classes have only `even` or `odd`, which alone give an accuracy of 1/3."""
    plan = with_lists(named_stream(tmp_path, noise=50.0), lambda concepts: concepts[1:])
    for curve in curves(plan, name, config):
        assert min(curve) == curve[0] > 0.4


@pytest.mark.parametrize("name", ["mc2-plus", "grounded", "labo", "cbm"])
def test_an_images_own_labels_do_not_overrule_it_where_they_differ_from_its_classs(tmp_path, name):
    for curve in curves(noisy_labels_stream(tmp_path), name, {}):
        assert min(curve) > curve[0] - 0.01 and curve[-1] >= curve[0]  # One image is 0.004.


def test_concepts_that_most_classes_share_do_not_mislead_grounded(tmp_path):
    plan = made_up_world(Folder(tmp_path), size=12, noise=0.2)
    plan = with_lists(
        plan, lambda concepts: tuple(dict.fromkeys([*concepts, *(f"mark {m}" for m in range(6))]))
    )
    for curve in curves(plan, "grounded", {}):
        assert min(curve) == curve[0]


def test_a_score_beyond_its_level_has_no_shortfall():
    levels = ConceptLevels()
    levels.active, levels.inactive = torch.tensor([4.0]), torch.tensor([0.0])
    scores, labels = torch.tensor([[5.0, 1, 3, -2, 3]]).T, torch.tensor([[1.0, 1, 0, 0, torch.nan]]).T
    assert levels.shortfall(scores, labels)[:, 0].tolist() == [0, 3, -3, 0, 0]


def test_aligned_weights_by_hand():
    """The first concept's classes weigh it 2 more, the second's weigh it less, and all have the third."""
    shares = torch.tensor([[1.0, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]]).T
    weight = torch.tensor([[5.0, 1, 2, 0], [0, 0, 1, 1], [1, 2, 3, 4]]).T
    assert aligned_weights(weight, shares).T.tolist() == [[1, 1, -1, -1], [0] * 4, [0] * 4]


def test_a_concepts_shift_favours_the_classes_that_have_it_alike():
    classes, shares = torch.tensor([[2.0, 0, 1], [0, 1, 0], [1, 1, 3]]), torch.tensor([[1.0], [1], [0]])
    logits = classes @ toward_classes(shares, classes, classes)[0]
    lead = (classes - classes.mean(0)).square().sum(1).mean().item()
    assert (logits - logits[2]).tolist() == pytest.approx([5 * lead, 5 * lead, 0], abs=1e-4)
