"""The floor of random directions, against plain least squares."""

import numpy as np
import pytest
import torch

from tests.streams import build_stream
from trainables.evaluation import random_floor as floor
from trainables.method import Needs
from trainables.training.stream import Stream


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    plan = build_stream(tmp_path_factory.mktemp("floor"), "classes", noise=120, sizes=(12, 2, 20))
    stream = Stream(plan, Needs())
    return stream.task(2, 0, everything=True).train, stream.held_out("test")


def scores_by_refitting(train, scored, target, count):
    """Try each free direction, and keep the one with a positive weight that leaves the least error."""

    def fitted(columns):
        design = np.c_[np.ones(len(train)), train[:, columns]]
        weights = np.linalg.lstsq(design, target, rcond=None)[0]
        return weights, np.square(design @ weights - target).sum()

    chosen = []
    for _ in range(count):
        fits = {at: fitted([*chosen, at]) for at in range(train.shape[1]) if at not in chosen}
        errors = {at: error for at, (weights, error) in fits.items() if weights[-1] > 0}
        chosen += [min(errors, key=errors.get)] if errors else []
    return np.c_[np.ones(len(scored)), scored[:, chosen]] @ fitted(chosen)[0]


@pytest.mark.parametrize("concepts", [8, 60])
def test_each_class_chooses_its_directions_greedily(samples, concepts, monkeypatch):
    monkeypatch.setattr(floor, "_GAINS_AT_ONCE", 4 * concepts)
    found = floor.random_floor(*samples, torch.zeros(6, concepts), np.random.default_rng(0))
    directions = np.random.default_rng(0).normal(size=(48, concepts))
    train, scored = (
        torch.nn.functional.normalize(own.inputs()["pooled"]).numpy() @ directions for own in samples
    )
    for count in (1, 3, 5):
        scores = [scores_by_refitting(train, scored, samples[0].labels == own, count) for own in range(6)]
        assert (found.predictions[str(count)] == np.argmax(scores, 0)).all()
    assert found.skipped == []


def test_counts_that_would_cost_more_than_the_training_are_skipped(samples, monkeypatch):
    assert floor.most_directions(samples=4000, classes=1000, concepts=50_000, width=768) == 4
    assert floor.most_directions(samples=200, classes=200, concepts=312, width=768) > 50
    monkeypatch.setattr(floor, "_ALWAYS_AFFORDED", 0)
    found = floor.random_floor(*samples, torch.zeros(6, 60), np.random.default_rng(0))
    assert (list(found.predictions), found.skipped) == (["1", "2", "3", "5", "10"], [20, 50])
