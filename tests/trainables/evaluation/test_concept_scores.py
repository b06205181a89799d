"""Each score against scikit-learn, or on inputs whose answer is known by construction."""

import numpy as np
import pytest
from sklearn.metrics import homogeneity_score, roc_auc_score

from trainables.evaluation.alignment import Points, alignment_scores, homogeneity
from trainables.evaluation.correlation import correlation_scores
from trainables.evaluation.recovery import UNMATCHED, auc_by_column, auc_matrix, mean_fall, recover, taught
from trainables.evaluation.sheet import Undefined


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_auc_with_ties_is_scikit_learns(rng):
    scores, truth = rng.integers(0, 5, (60, 300)).astype(np.float16), rng.integers(0, 2, (60, 300), np.int8)
    truth[:, 1] = 1
    for column in (0, 2, 299):
        expected = roc_auc_score(truth[:, column], scores[:, column])
        assert auc_by_column(scores, truth)[column] == pytest.approx(expected)
        assert auc_matrix(scores, truth)[7, column] == pytest.approx(
            roc_auc_score(truth[:, column], scores[:, 7])
        )
    assert np.isnan(auc_by_column(scores, truth)[1])


def test_homogeneity_is_scikit_learns(rng):
    clusters, labels = rng.integers(0, 9, 80), rng.integers(0, [1, 2, 7], (80, 3))
    assert homogeneity(clusters, labels) == pytest.approx([homogeneity_score(c, clusters) for c in labels.T])


def test_equal_vectors_align_with_nothing(rng):
    tasks, labels, true = rng.integers(0, 2, 40), rng.integers(0, 2, 40), rng.integers(0, 2, (40, 3))
    assert alignment_scores(Points(np.ones((40, 4))), tasks, labels, true) == pytest.approx((0, 0))


def test_a_constant_true_concept_counts_as_one_only_when_asked(rng):
    tasks, true = rng.integers(0, 2, 40), np.stack([rng.integers(0, 2, 40), np.zeros(40, int)], 1)
    points = Points(np.ones((40, 4)))
    assert alignment_scores(points, tasks, tasks, true)[1] == pytest.approx(0)
    assert alignment_scores(points, tasks, tasks, true, count_constant=True)[1] == pytest.approx(0.5)


def test_shuffled_and_negated_true_concepts_are_recovered(rng):
    val, test = rng.integers(0, 2, (2, 200, 5))
    order, signs = [3, 0, 4, 1, 2], np.array([1, -1, -1, 1, -1])

    def logits(true):
        return np.hstack([true[:, order] * signs + 7, rng.normal(size=(200, 4))])

    found = recover(logits(val), val, logits(test), test)
    assert found.scores == pytest.approx(np.ones(5))
    assert found.predicted.tolist() == [1, 3, 4, 0, 2]
    assert found.signs.tolist() == [-1, 1, -1, 1, -1]


def test_noise_recovers_nothing(rng):
    (val, test), noise = rng.integers(0, 2, (2, 520, 17)), rng.normal(size=(2, 520, 30))
    assert abs(recover(noise[0], val, noise[1], test).scores.mean()) < 0.04


def test_the_sign_is_fixed_on_validation(rng):
    true = rng.integers(0, 2, (50, 1))
    assert recover(true, true, -true, true).scores.tolist() == [-1]


def test_one_predicted_concept_serves_one_true_concept(rng):
    column = rng.integers(0, 2, (50, 1))
    true = np.hstack([column, column, np.ones_like(column)])
    found = recover(column, true, column, true)
    assert sorted(found.scores[:2]) == [0, 1] and np.isnan(found.scores[2])
    assert sorted(found.predicted) == [UNMATCHED, UNMATCHED, 0]


def test_a_concept_is_taught_when_it_is_a_tasks_label():
    tasks, labels = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    true = np.array([[0, 1, 1, 1], [1, 1, 0, 0], [1, 0, 0, 1]]).T
    assert taught(true, tasks, labels).tolist() == [True, False, True]


def test_forgetting_leaves_out_concepts_that_arrived_last():
    scores = np.array([[0.6, np.nan, np.nan], [0.9, 0.5, np.nan], [0.7, 0.8, 0.1]])
    assert mean_fall(scores) == pytest.approx((0.2 + 0) / 2)
    assert mean_fall(scores[:1]) is None


def test_concepts_that_never_switch_get_no_perfect_scores(rng):
    scores = correlation_scores(rng.uniform(1, 2, (30, 4)), rng.integers(0, 2, (30, 2)))
    assert scores.pop("concepts_used") == 0
    assert all(isinstance(score, Undefined) for score in scores.values())
