"""Labels that are not known, temperatures and thresholds, against hand calculation."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from datagen.protocol.source import Census
from orchestrator.plan.folds import deal, sample_id
from trainables.cem.shaping_losses import supervised_loss
from trainables.evaluation.calibration import calibration_error, calibration_on, confidence, fit_temperature
from trainables.evaluation.recovery import auc_by_column
from trainables.parts.concept_losses import weighted_bce
from trainables.saved_model.familiarity import Familiarity
from trainables.training.scenarios import SCENARIOS


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_an_unknown_label_is_as_if_its_concept_were_not_there(reduction):
    logits = torch.tensor([[1.0, -2.0, 0.5, 3.0], [1.0, 2.0, 3.0, 4.0]], requires_grad=True)
    losses = weighted_bce(logits, torch.tensor([[1, 0, 0, torch.nan], [torch.nan] * 4]), reduction)
    without = weighted_bce(logits[:1, :3], torch.tensor([[1.0, 0, 0]]), reduction)
    losses.sum().backward()
    assert losses.tolist() == [pytest.approx(without.item()), 0]
    assert logits.grad[0, :3].all() and not logits.grad[0, 3] and not logits.grad[1].any()


def test_an_unknown_label_adds_nothing_to_the_cems_ceiling():
    assert supervised_loss(torch.tensor([[0.0, 9.0]]), torch.tensor([[1, -1]])) == pytest.approx(
        math.log(2) / 2
    )


def test_an_auc_leaves_unknown_labels_out():
    scores = np.array([[1, 1], [2, 2], [3, 3], [4, 4], [5, 5]], float)
    areas = auc_by_column(scores, np.array([[-1, 1], [0, -1], [1, -1], [0, 1], [-1, -1]]))
    assert areas[0] == 0.5 and np.isnan(areas[1])


@pytest.mark.parametrize("scale", [0.01, 1, 3000])
def test_the_temperature_undoes_any_scale_of_true_logits(scale):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 5))
    hits = (logits + rng.gumbel(size=logits.shape)).argmax(1) == logits.argmax(1)
    assert fit_temperature(scale * (logits.max(1, keepdims=True) - logits), hits) == pytest.approx(
        scale, rel=0.1
    )


def test_classes_are_calibrated_where_no_one_temperature_would_do():
    """The answer is right just where its lead is wide, whatever the other classes' logits."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 20))
    ordered, predictions = np.sort(logits), logits.argmax(1)
    hits = rng.random(6000) < 1 / (1 + np.exp(2 - 6 * (ordered[:, -1] - ordered[:, -2])))
    val = {"logits": logits[:3000], "predictions": predictions[:3000]}
    found = calibration_on(val, np.where(hits, predictions, -1)[:3000], np.zeros(3000), SCENARIOS["classes"])
    plain, corrected = (
        torch.from_numpy(each).softmax(1).numpy()
        for each in (logits / found.temperature, found.scaled(logits))
    )
    errors = [calibration_error(each.max(1)[3000:], hits[3000:]) for each in (plain, corrected)]
    assert errors[1] < 0.03 < errors[0] and (corrected.argmax(1) == predictions).all()


def test_a_few_right_answers_make_no_model_certain():
    below = np.tile([0, 1.0], (8, 1))
    assert confidence(below, fit_temperature(below, np.ones(8, bool))) == pytest.approx(0.9, abs=1e-3)


def test_calibration_error_by_hand():
    sure, hits = np.array([0.9, 0.9, 0.5, 1.0]), np.array([True, False, True, True])
    assert calibration_error(sure, hits) == pytest.approx((0.8 + 0.5 + 0) / 4)


def test_the_threshold_of_refusal_keeps_its_rate():
    rng, refused = np.random.default_rng(0), []
    for _ in range(400):
        known = replace(Familiarity.empty(1), scores=torch.from_numpy(rng.random(39)))
        refused.append(known.threshold(0.05))  # A uniform score falls below it with just that chance.
    assert np.mean(refused) == pytest.approx(0.05, abs=0.006)


def test_tied_samples_share_a_fold():
    counts = [{"train": [8], "val": [1], "test": [2]}] * 2
    ties = [[(0, "train", row), (1, "test" if row < 2 else "train", row)] for row in range(6)]
    folds = deal(Census(counts, [], ties), ["a", "b"], 5, seed=1)
    assert [len(each) for each in folds] == [4] * 5 and len(set().union(*folds)) == 20
    assert all(any({sample_id(*place) for place in own} <= set(each) for each in folds) for own in ties)
