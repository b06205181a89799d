"""`mc2-plus` against plain second implementations."""

import math

import numpy as np
import pytest
import torch
from scipy.special import logit, softmax
from scipy.stats import multivariate_normal, norm

from tests.trainables.mc2.class_streams import accuracy, named_stream, trained
from trainables import check_method


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return named_stream(tmp_path_factory.mktemp("classes"), noise=200.0)


def unit(samples):
    features = samples.inputs()["pooled"].double().numpy()
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def shrunk(centred, shrinkage):
    covariance = centred.T @ centred / len(centred)
    return covariance + shrinkage * covariance.diagonal().mean() * np.eye(len(covariance))


def fitted(classes, **config):
    method, stream = trained(classes, "mc2-plus", config)
    train = stream.task(2, 0, everything=True).train
    return method, train, stream.held_out("test"), stream.vocabulary(2).table.double().numpy()


def test_the_mixture_after_three_experiences_is_one_fit_to_all_the_data(classes):
    method, train, test, table = fitted(classes, shrinkage=2)
    means = np.stack([unit(train)[train.labels == k].mean(0) for k in range(6)])
    covariance = shrunk(unit(train) - means[train.labels], 2)
    densities = np.stack([multivariate_normal(mean, covariance).logpdf(unit(test)) for mean in means], 1)
    expected = logit(softmax(densities, axis=1) @ table)
    assert np.allclose(method.predict(test.inputs()).concepts, expected, atol=1e-3)
    assert method.remembered() == 0


def test_the_linear_map_is_a_ridge_regression_read_as_two_gaussians(classes):
    method, train, test, table = fitted(classes, concept_map="linear", shrinkage=2)
    mean = unit(train).mean(0)
    centred, concepts = unit(train) - mean, method.predict(test.inputs()).concepts
    for column, has in enumerate(table[train.labels].T == 1):
        weight = np.linalg.solve(shrunk(centred, 2), centred.T @ has / len(has))
        on, off = (centred[has] @ weight).mean(), (centred[~has] @ weight).mean()
        spread = math.sqrt(weight @ shrunk(centred, 2) @ weight - has.var() * (on - off) ** 2)
        scores = (unit(test) - mean) @ weight
        assert np.allclose(
            concepts[:, column], norm.logpdf(scores, on, spread) - norm.logpdf(scores, off, spread), atol=1e-3
        )


@pytest.mark.parametrize("concept_map", ["mixture", "linear"])
def test_a_class_is_scored_by_its_own_concepts_alone(classes, concept_map):
    method, _, test, table = fitted(classes, concept_map=concept_map)
    inputs, certain = test.inputs(), math.log(1e6)
    plain = method.predict(inputs)
    # Two random lists differ in 2 (6 x 1/6 x 5/6 + 2 x 1/2 x 1/2) = 8/3 concepts.
    expected = [plain.concepts[:, row == 1].clamp(-certain, certain).sum(1) / (8 / 3) for row in table]
    torch.testing.assert_close(plain.logits, torch.stack(expected, 1))
    assert torch.allclose(method.concept_shares(inputs, 3).sum(1), plain.logits[:, 3], atol=1e-5)

    corrected = method.predict(inputs, torch.from_numpy(table[test.labels]).float())
    assert accuracy(plain.logits, test) < accuracy(corrected.logits, test) == 1
    assert torch.equal(corrected.logits[test.labels == 0][0], corrected.logits[test.labels == 0][1])


def test_the_linear_map_keeps_the_contract():
    assert check_method("mc2-plus", {"concept_map": "linear"})
