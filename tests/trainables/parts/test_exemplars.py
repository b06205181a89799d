import numpy as np
import pytest

from tests.streams import build_stream
from trainables.method import Needs
from trainables.parts.replay import Budget, Exemplars, replay_batches
from trainables.training.stream import Stream


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """Three experiences of two classes, each with 16 training samples."""
    return Stream(build_stream(tmp_path_factory.mktemp("classes"), "classes"), Needs(("pooled", "tokens")))


@pytest.mark.parametrize(
    ("budget", "counts"),
    [
        ({"per_class": 3}, [3] * 6),
        ({"per_class": 50}, [16] * 6),
        ({"per_class": 0}, [0] * 6),
        ({"per_class": 1, "total": 14}, [3, 3, 2, 2, 2, 2]),
        ({"total": 4}, [1, 1, 1, 1, 0, 0]),
        ({"total": 0}, [0] * 6),
    ],
)
def test_each_class_keeps_the_samples_nearest_its_mean(stream, budget, counts):
    buffer, train = Exemplars(Budget(**budget)), stream.task(2, 0, everything=True).train
    for step in range(3):
        buffer.remember(stream.task(step, 0))
    expected = []
    for label, count in enumerate(counts):
        members = train[train.labels == label]
        features = members.inputs()["pooled"].numpy()
        expected += members.ids[
            np.linalg.norm(features - features.mean(0), axis=1).argsort()[:count]
        ].tolist()
    assert sorted(buffer.recall(stream.task(2, 0)).ids) == sorted(expected)


def test_half_of_each_batch_is_replayed_and_every_exemplar_equally_often(stream):
    new, held = stream.task(1, 0).train, stream.task(0, 0).train[:4]
    batches = list(replay_batches(new, held, 12, np.random.default_rng(0)))
    assert [np.bincount(batch.tasks).tolist() for batch in batches] == [[6, 6]] * 5 + [[2, 2]]
    assert sorted(np.concatenate([batch.ids for batch in batches])) == sorted([*new.ids, *held.ids.repeat(8)])


def test_without_exemplars_the_whole_batch_is_new(stream):
    new = stream.task(0, 0).train
    assert [len(batch) for batch in replay_batches(new, new[:0], 12, np.random.default_rng(0))] == [12, 12, 8]
