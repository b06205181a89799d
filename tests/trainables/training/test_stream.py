from dataclasses import replace

import numpy as np
import pytest

from tests.streams import build_stream
from trainables.method import Needs
from trainables.training.stream import Stream


def test_a_trial_has_no_test_split_and_no_later_task(plan):
    whole, trial = Stream(plan, Needs()), Stream(plan.for_search(2), Needs())
    with pytest.raises(LookupError, match="no test split"):
        trial.held_out("test")
    assert set(trial.held_out("val").tasks) == {0, 1}
    task, later = trial.task(1, 0), whole.task(2, 0)
    for given in (task.train, task.val):
        for hidden in (whole.held_out("test", 0), later.train, later.val):
            with pytest.raises(LookupError, match="not part of the data"):
                replace(hidden, source=given.source).inputs()


def test_a_joint_trial_has_every_task_and_no_test_split(plan):
    trial = replace(plan, joint=True).for_search(1)
    assert [[shard.split for shard in task[0].shards] for task in trial.tasks] == [["train", "val"]] * 3


def test_only_training_samples_seen_so_far_can_be_recalled(plan):
    stream = Stream(plan, Needs())
    first, second, third = (stream.task(index, 0) for index in range(3))
    recalled = second.recall(np.array([second.train.ids[3], first.train.ids[0]]))
    assert (recalled.tasks.tolist(), recalled.labels.tolist()) == ([1, 0], [1, 0])
    for hidden in (third.train, second.val, stream.held_out("test")):
        with pytest.raises(LookupError, match="no training sample"):
            second.recall(hidden.ids[:1])


def test_unsupervised_labels_are_withheld(tmp_path):
    task = Stream(build_stream(tmp_path, tasks=1, unsupervised=5), Needs()).task(0, 0)
    assert task.train.ids.tolist() == list(range(11))
    assert task.unlabelled.labels.tolist() == task.recall(np.arange(11, 16)).labels.tolist() == [-1] * 5


def test_a_method_gets_only_what_it_asks_for(plan):
    task = Stream(plan, Needs()).task(1, 0)
    assert (
        task.train.concepts.size == task.val.concepts.size == task.recall(task.train.ids).concepts.size == 0
    )
    assert list(task.train.inputs()) == ["pooled"]
    train = Stream(plan, Needs(inputs=("tokens", "pixels"), true_concepts=True)).task(1, 0).train
    assert train.concepts[:2].tolist() == [[0, 1], [1, 1]]
    assert {kind: x.shape for kind, x in train.inputs().items()} == {
        "tokens": (16, 4, 12),
        "pixels": (16, 3, 4, 4),
    }


def test_classes_are_numbered_in_the_order_of_learning(tmp_path):
    plan = build_stream(tmp_path, "classes", tasks=2, sizes=(2, 1, 1))
    stream = Stream(replace(plan, tasks=plan.tasks[::-1]), Needs())
    assert stream.vocabulary(0).outputs == ("class-2", "class-3")
    assert stream.vocabulary(1).outputs == ("class-2", "class-3", "class-0", "class-1")
    assert [stream.task(index, 0).train.labels.tolist() for index in (0, 1)] == [[0, 0, 1, 1], [2, 2, 3, 3]]
