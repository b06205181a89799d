"""Intervals over the test sample and the seeds."""

import numpy as np
import pytest

from benchmarks.coverage import CASES, bold_rows, coverage
from orchestrator.report.results.bootstrap import bootstrap_interval
from trainables.evaluation.answers import Answers
from trainables.training.scenarios import SCENARIOS


def test_two_images_of_200_do_not_exclude_zero():
    terms = np.zeros((5, 200))
    terms[:, [3, 150]] = -1 / 200
    low, high = bootstrap_interval(terms, np.arange(200) // 20, 1 / 200)
    assert -0.03 < low < -0.02 and 0 <= high < 0.01


@pytest.mark.parametrize("case", ["deterministic", "noisy, 5 seeds"])
def test_the_interval_covers_the_true_difference(case):
    assert 0.93 <= coverage(CASES[case], 600) <= 0.98


def test_terms_add_up_to_the_metrics_and_chance_is_the_majoritys():
    # Experience 1 has classes 0, 0, 0 and 1; experience 2 has class 2 twice.
    hits = np.array([[1, 1, 1, 0, 0, 0], [1, 0, 0, 0, 1, 1]], bool)
    answers = Answers(
        np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 2, 2]), hits, hits[:0], np.arange(hits.shape[1])
    )
    assert {
        name: terms.sum() for name, (terms, _) in answers.terms(SCENARIOS["classes"]).items()
    } == pytest.approx(
        {
            "avg_accuracy": (1 / 4 + 1) / 2,
            "avg_forgetting": 1 / 2,
            "backward_transfer": -1 / 2,
            "last_accuracy": 1 / 2,
            "base_accuracy": 1 / 4,
            "novel_accuracy": 1,
            "balanced_accuracy": (1 / 3 + 0 + 1) / 3,
            "avg_incremental_accuracy": (3 / 4 + 1 / 2) / 2,
        }
    )
    scores, curve = answers.chance(SCENARIOS["classes"])
    wanted = {
        "avg_accuracy": 1 / 2,
        "last_accuracy": 1 / 2,
        "balanced_accuracy": 1 / 3,
        "avg_incremental_accuracy": 5 / 8,
        "base_accuracy": 3 / 4,
        "novel_accuracy": 1,
    }
    assert scores == pytest.approx(wanted) and curve == pytest.approx([3 / 4, 1 / 2])


def test_a_binary_task_is_forgotten_from_its_best_and_one_label_does_not_count():
    tasks, labels = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 1, 0, 1])
    hits = np.array([[1, 0, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 0]], bool)
    terms = Answers(tasks, labels, hits, hits[:0], np.arange(hits.shape[1])).terms(SCENARIOS["binary"])
    sums = {name: own.sum() for name, (own, _) in terms.items()}
    assert sums == pytest.approx({"avg_accuracy": 1 / 4, "avg_forgetting": 1, "backward_transfer": -1 / 2})


@pytest.mark.parametrize(
    ("disagreements", "bold"), [((3, 0), [0, 1]), ((6, 4), [0, 1]), ((12, 1), [0]), ((1, 12), [1])]
)
def test_bold_goes_to_every_arm_that_the_best_is_not_shown_to_beat(disagreements, bold):
    """Of 30 images, so many are named rightly by the first arm alone, and by the second alone."""
    hits = np.ones((2, 1, 30), bool)
    hits[1, 0, : disagreements[0]] = hits[0, 0, 30 - disagreements[1] :] = False
    assert bold_rows(hits) == bold
