from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainables.parts.replay import BalancedReservoir, balanced_batches, spread_over
from trainables.samples import Samples

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)


def task_of(index, negatives, positives):
    labels = np.array([0] * negatives + [1] * positives, np.int64)
    count = len(labels)
    return Samples(100 * index + np.arange(count), np.full(count, index), labels, np.zeros((count, 0)), None)


def assert_even(held, offered):
    """No group that had more to give lies two or more under the largest."""
    for group, count in offered.items():
        assert held[group] == count or held[group] >= max(held.values(), default=0) - 1


@seeded
@given(st.integers(0, 30), st.lists(st.tuples(*[st.integers(0, 25)] * 2), max_size=5), st.integers(0, 999))
def test_the_reservoir_is_full_balanced_and_holds_what_was_offered(capacity, sizes, seed):
    reservoir, rng, classes = BalancedReservoir(capacity), np.random.default_rng(seed), {}
    for index, counts in enumerate(sizes):
        samples = task_of(index, *counts)
        classes.update(zip(samples.ids.tolist(), (2 * index + samples.labels).tolist(), strict=True))
        reservoir.offer(samples, rng)
        ids = reservoir.ids.tolist()
        assert len(set(ids)) == len(ids) == min(capacity, len(classes))
        held = [classes[id_] for id_ in ids]
        assert reservoir.classes.tolist() == held == sorted(held)
        assert_even(Counter(held), Counter(classes.values()))


def test_each_sample_of_a_class_is_equally_likely_to_be_held():
    rng, held, runs = np.random.default_rng(0), Counter(), 1000
    tasks = task_of(0, 10, 4), task_of(1, 2, 8)
    for _ in range(runs):
        reservoir = BalancedReservoir(8)
        for task in tasks:
            reservoir.offer(task, rng)
        held.update(reservoir.ids.tolist())
    shares = [held[id_] / runs for task in tasks for id_ in task.ids]
    assert shares == pytest.approx([2 / 10] * 10 + [2 / 4] * 4 + [1] * 2 + [2 / 8] * 8, abs=0.06)


@seeded
@given(st.lists(st.integers(0, 4), max_size=30), st.integers(0, 35), st.integers(0, 999))
def test_replayed_samples_are_distinct_and_spread_evenly(groups, count, seed):
    rows = spread_over(np.array(groups, np.int64), count, np.random.default_rng(seed)).tolist()
    assert len(set(rows)) == len(rows) == min(count, len(groups))
    assert_even(Counter(groups[row] for row in rows), Counter(groups))


def test_no_group_is_favoured_when_few_are_replayed():
    rng = np.random.default_rng(0)
    rows = [spread_over(np.array([0, 1, 1, 2]), 1, rng)[0] for _ in range(2000)]
    assert np.bincount(rows) / 2000 == pytest.approx([1 / 3, 1 / 6, 1 / 6, 1 / 3], abs=0.04)


def test_batches_are_balanced_and_the_rarer_label_repeats_evenly():
    batches = balanced_batches(task_of(0, 7, 3), 4, np.random.default_rng(0))
    assert [np.bincount(batch.labels).tolist() for batch in batches] == [[2, 2], [2, 2], [2, 2], [1, 1]]
    uses = np.bincount(np.concatenate([batch.ids for batch in batches])).tolist()
    assert (uses[:7], sorted(uses[7:])) == ([1] * 7, [2, 2, 3])


@pytest.mark.parametrize("count", [0, 5])
def test_a_task_with_one_label_is_seen_once(count):
    batches = balanced_batches(task_of(0, 0, count), 4, np.random.default_rng(0))
    assert sorted(id_ for batch in batches for id_ in batch.ids) == list(range(count))
