"""Concepts with names, and sizes in perspective."""

import numpy as np
import pytest

from trainables.rules.named import NamedView
from trainables.rules.perspective import size_trend
from trainables.rules.rows import ObjectRows


def objects(count, seed, scores=lambda kinds: np.full((len(kinds), 3), np.nan)):
    """Of three kinds, which their `look` tells and their `colour` does not."""
    rng, kinds = np.random.default_rng(seed), np.arange(count) % 3
    measured = {
        "look": np.eye(8)[kinds] + rng.normal(0, 0.1, (count, 8)),
        "colour": rng.normal(size=(count, 5)),
    }
    return ObjectRows(np.ones((count, 1)), measured, {"shape": scores(kinds)}), kinds


def words_for(view):
    new, kinds = objects(60, seed=9)
    said = view.distances(new).argmin(1)
    return [np.bincount(said[kinds == kind], minlength=3).tolist() for kind in range(3)]


def new_view():
    return NamedView("shape", 3, {"colour": 5, "look": 8})


def test_it_outdoes_a_teacher_that_errs_and_that_likes_one_word_best():
    rng, view = np.random.default_rng(0), new_view()
    scored, kinds = objects(90, 0, lambda kinds: np.eye(3)[kinds] + (5, 0, 0) + rng.normal(0, 0.45, (90, 3)))
    assert ((scored.scores["shape"] - (5, 0, 0)).argmax(1) == kinds).mean() < 0.95
    view.learn(scored + objects(30, 1)[0])
    assert len(view.examples) == 90 and words_for(view) == [[20, 0, 0], [0, 20, 0], [0, 0, 20]]


def labelled(words):
    return lambda kinds: np.where(np.eye(3)[np.take(words, kinds)], np.inf, np.nan)


def test_one_label_each_makes_the_concepts():
    view = new_view()
    assert view.size == 0
    view.learn(objects(3, 0, labelled([2, 0, 1]))[0])
    assert view.size == 3 and words_for(view) == [[0, 0, 20], [20, 0, 0], [0, 20, 0]]


def test_a_few_labels_correct_a_teacher_that_confuses_two_kinds():
    view = new_view()
    view.learn(objects(48, 0, lambda kinds: np.eye(3)[np.minimum(kinds, 1)])[0])
    assert words_for(view)[2] == [0, 20, 0]
    few, kinds = objects(9, 1, labelled([0, 1, 2]))
    view.learn(few[kinds == 2])
    assert words_for(view)[:2] == [[20, 0, 0], [0, 20, 0]] and words_for(view)[2][2] >= 18


@pytest.mark.parametrize("slope", [0, 0.9])
def test_the_trend_of_size_is_found_even_where_large_objects_stand_at_the_back(slope):
    rng = np.random.default_rng(0)
    is_large = rng.random(200) < 0.5
    downs = rng.uniform(-0.3, 0.3, 200) - 0.2 * is_large
    assert size_trend(0.6 * is_large + slope * downs + rng.normal(0, 0.03, 200), downs) == pytest.approx(
        slope, abs=0.06
    )
