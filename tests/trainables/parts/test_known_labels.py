"""Each concept is fitted on its known labels alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from torch.nn.functional import normalize

from tests.trainables.mc2.class_streams import SMALL_MC2, trained
from tests.trainables.own_labels import own_labels_stream
from trainables.grounded.sums import LabelSums
from trainables.saved_model.state import load_state

CONCIL = {"to_concepts": {"units": 300}, "to_classes": {"units": 20}}


@pytest.fixture(scope="module")
def gaps(tmp_path_factory):
    return own_labels_stream(tmp_path_factory.mktemp("gaps"), unknown=(0.7, 0.3, 0))


def training_rows(method, stream):
    train = stream.task(1, 0, everything=True).train
    return train.inputs()["pooled"], train.concept_labels(method.table)


@pytest.mark.parametrize("units", [40, 300])  # Fewer than the samples, and more.
def test_concil_is_a_ridge_on_each_concepts_known_rows(gaps, units):
    method, stream = trained(gaps, "concil", {**CONCIL, "to_concepts": {"units": units}})
    features, labels = training_rows(method, stream)
    expanded = (features @ method.feature_expansion).relu().double()
    for own, weight in zip(labels.T, method.concept_weight.T, strict=True):
        known = ~own.isnan()
        expected = Ridge(0.1 * units, fit_intercept=False).fit(expanded[known], own[known]).coef_
        assert np.allclose(weight, expected, atol=1e-5)


def test_grounded_is_a_ridge_on_each_concepts_known_rows(gaps):
    method, stream = trained(gaps, "grounded", {"shrinkage": 2})
    features, labels = training_rows(method, stream)
    features, phrases = normalize(features).double(), method.detectors.phrases(method.text).double()
    rows = [(features[~own.isnan()], own[~own.isnan()].double()) for own in labels.T]
    said = [(x - x.mean(0)) @ phrase for (x, _), phrase in zip(rows, phrases, strict=True)]
    trust = sum((s * y).mean() for s, (_, y) in zip(said, rows, strict=True)) / sum(
        (s * s).mean() for s in said
    )
    for column, (x, y) in enumerate(rows):
        penalty = 2 * features.var(0, correction=0).mean().item() * len(x)
        expected = trust * phrases[column] + torch.tensor(
            Ridge(penalty).fit(x, y - trust * said[column]).coef_
        )
        assert np.allclose(
            normalize(method.detectors.directions)[column], expected / expected.norm(), atol=1e-4
        )


def finds_red(method, stream):
    test = stream.held_out("test")
    said, is_red = (
        method.predict(test.inputs()).concepts[:, 0] > 0,
        test.concept_labels(method.table)[:, 0] == 1,
    )
    return said[is_red].float().mean() > 0.8 and said[~is_red].float().mean() < 0.2


@pytest.mark.parametrize(("name", "config"), [("concil", CONCIL), ("grounded", {})])
def test_a_rare_concept_with_few_known_labels_is_still_found(gaps, name, config):
    assert finds_red(*trained(gaps, name, config))


def test_drawn_samples_do_not_teach_a_classs_list_for_a_concept_that_varies_within_it(tmp_path):
    config = {**SMALL_MC2, "layers": 1, "pass_through": True, "replay": {"drawn": 64}}
    assert finds_red(*trained(own_labels_stream(tmp_path), "mc2", config))


def test_a_concept_without_any_known_label_keeps_to_its_phrase(tmp_path):
    method, _ = trained(own_labels_stream(tmp_path, unknown=(1, 0, 0)), "grounded", {})
    assert normalize(method.detectors.directions)[0] @ method.detectors.phrases(method.text)[0] > 0.95


def test_grounded_forgets_classes_with_unknown_labels_exactly(gaps):
    method, stream = trained(gaps, "grounded", {})
    never, _ = trained(replace(gaps, tasks=gaps.tasks[1:]), "grounded", {})
    method.drop_classes(stream.task(0, 0).train, torch.arange(4) > 1, torch.ones(3, dtype=torch.bool))
    torch.testing.assert_close(method.sums.state_dict(), never.sums.state_dict(), equal_nan=True)


def test_sums_that_kept_no_partly_labelled_sample_give_back_the_labels_that_they_filled():
    features, classes = torch.eye(4), torch.tensor([0, 0, 0, 1])
    then, now = LabelSums(4), LabelSums(4)
    then.make_room(2, 1)
    now.make_room(2, 1)
    then.add_labelled(features, classes, torch.tensor([[1.0], [0], [0.5], [1]]))
    sums = {name: each for name, each in then.state_dict().items() if "partly" not in name}
    load_state(now, {**now.state_dict(), **sums}, (), None)
    gone = features[:3], classes[:3], torch.tensor([[1.0], [0], [torch.nan]])
    now.drop_labelled([gone], torch.tensor([False, True]), torch.tensor([True]))
    assert now.having.tolist() == [[0, 0, 0, 1]]
