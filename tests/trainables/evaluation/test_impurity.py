import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier

from trainables.evaluation.impurity import oracle_impurity, purity_matrix

RNG = np.random.default_rng(0)
LABELS = (RNG.random((4000, 2)) < 0.5).astype(np.int8)
SIGNS = 2.0 * LABELS - 1


def test_logits_that_say_only_their_own_label_are_pure_even_if_the_labels_go_together():
    labels = np.c_[LABELS, LABELS[:, 0] & LABELS[:, 1]]
    assert oracle_impurity(6.0 * labels - 3, labels) == pytest.approx(0, abs=1e-6)


def test_a_logit_whose_size_gives_the_other_concept_away_is_impure():
    """Its purity for that is 1 and not 0.5, which is one gap of 0.5 among four: 2 * sqrt(0.25 / 4)."""
    logits = np.c_[SIGNS[:, 0] * (1 + LABELS[:, 1]), SIGNS[:, 1]]
    assert roc_auc_score(LABELS[:, 1], logits[:, 0]) == pytest.approx(0.5, abs=0.03)
    assert oracle_impurity(logits, LABELS) == pytest.approx(0.5, abs=0.02)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_agrees_with_the_papers_networks():
    logits = SIGNS @ [[1, 0.1], [0.6, 1]] + np.random.default_rng(1).normal(size=SIGNS.shape)

    def purity(inputs):
        def area(column, true):
            network = MLPClassifier((32,), learning_rate_init=0.01, max_iter=25, random_state=0)
            network.fit(column[0::2, None], true[0::2])
            return roc_auc_score(true[1::2], network.predict_proba(column[1::2, None])[:, 1])

        return np.array([[area(column, true) for true in LABELS.T] for column in inputs.T])

    wanted = 2 * np.linalg.norm(purity(logits) - purity(LABELS.astype(float))) / 2
    assert oracle_impurity(logits, LABELS) == pytest.approx(wanted, abs=0.02) and wanted > 0.2


def test_unknown_labels_are_left_out_and_constant_concepts_too():
    bins = np.array([[0], [0], [1], [1], [1], [0], [0], [1]])
    labels = np.array([[0], [0], [1], [1], [1], [1], [-1], [-1]])
    # Scored: an absent one in bin 0, and present ones in bins 1 and 0. One win and one tie.
    assert purity_matrix(bins, labels).tolist() == [[0.75]]
    assert oracle_impurity(np.ones((8, 1)), np.ones((8, 1), np.int8)) is None
