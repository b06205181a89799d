"""Orders, experiences and shots, and the stream that each seed gets."""

import json
import os

import numpy as np
import pytest

from datagen import Description
from datagen.common.errors import UserError
from orchestrator.experiment.schema import Data
from orchestrator.plan.protocol import tasks_of
from tests.photo_experiment import write_photo_experiment
from tests.without_ray import fill_cache, plans
from trainables.method import Needs
from trainables.training.stream import Stream

HUNDRED = Description("classes", "", [f"class {index}" for index in range(100)], 0)
FOUR = Description("classes", "", ["sea lion", "Cat", "dog", "7"], 0)


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({}, [20] * 5),
        ({"experiences": 3}, [34, 33, 33]),
        ({"experiences": [60, 39, 1]}, [60, 39, 1]),
        ({"first": 50, "step": 10}, [50, 10, 10, 10, 10, 10]),
        ({"first": 0, "step": 30}, [30, 30, 30, 10]),
        ({"step": 100}, [100]),
    ],
)
def test_sizes(keys, sizes):
    tasks = tasks_of(Data(**keys), HUNDRED)
    assert list(map(len, tasks)) == sizes and np.concatenate(tasks).tolist() == list(range(100))


def test_orders():
    data = Data(order="pycil", step=5, reorder=True)
    assert tasks_of(data, HUNDRED)[0] == [68, 56, 78, 8, 23]
    orders = [tuple(np.concatenate(tasks_of(data, HUNDRED, seed))) for seed in (0, 1, 2, 1)]
    assert len(set(orders)) == 3 and all(sorted(order) == list(range(100)) for order in orders)
    assert tasks_of(Data(order="pycil", step=5), HUNDRED, 2)[0] == [68, 56, 78, 8, 23]
    assert tasks_of(Data(order=["dog", "7", "Sea_Lion", "cat"]), FOUR) == [[2, 3], [0, 1]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"experiences": [2, 1]}, "add up to 3. Make them the 4 classes"),
        ({"first": 5, "step": 1}, "`data.first` is 5"),
        ({"order": ["dog", "cat", "7"]}, "'sea lion' 0 times"),
        ({"order": ["dogg"]}, "Did you mean 'dog'"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(UserError, match=message):
        tasks_of(Data(**keys), FOUR)


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    return write_photo_experiment(tmp_path_factory.mktemp("protocol"))


def test_shots_and_orders_change_the_stream_and_not_the_cache(experiment):
    def plan(*overrides):
        return fill_cache(*plans(experiment, experiment.parent / "cache", *overrides, only=["ncm"]))

    def train(plan, seed):
        return Stream(plan.stream_of(seed), Needs()).task(2, 0, everything=True).train

    whole, later = plan(), plan("data.shots=3", "data.reorder=true")
    fewer = plan("data.shots=2", "data.shots_in=all")
    assert whole.features.key == later.features.key == fewer.features.key and whole.key != later.key
    assert np.bincount(train(later, 1).labels).tolist() == [8, 8, 3, 3, 3, 3]
    assert np.bincount(train(fewer, 0).labels).tolist() == [2] * 6
    assert set(train(fewer, 0).ids) < set(train(later, 0).ids) < set(train(whole, 0).ids)
    assert set(train(fewer, 0).ids) != set(train(fewer, 1).ids)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.step=2", "`step` and `experiences` both"),
        ("data.first=2", "`first` needs `step`"),
        ("prompts.classes=a photo", "put {name} where"),
        ("data.image_concepts=true", "labels no image's concepts"),
        ("concepts.subset=[red]", "leaves the class 'banana' no concept"),
        ("concepts.subset=[3]", "no concept number 3"),
    ],
)
def test_mistakes_in_an_experiment(experiment, override, message):
    with pytest.raises(UserError, match=message):
        plans(experiment, experiment.parent / "cache", override, only=["iciap"])


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs ORCHESTRATOR_TEST_DATA")
def test_cubs_attributes_can_arrive_with_their_classes(experiment, tmp_path):
    folder = f"{os.environ['ORCHESTRATOR_TEST_DATA']}/cub"
    data = {"source": "cub200", "path": folder, "classes": 4, "experiences": 2}
    arms = {"all": {"method": "cbm"}, "late": {"method": "cbm", "concepts.with_classes": True}}
    keys = {"data": {**data, "train_size": 2}, "backbone": str(experiment.parent / "clip"), "arms": arms}
    (tmp_path / "birds.yaml").write_text(json.dumps(keys))
    upfront, late = (
        fill_cache(plan).stream_of(0) for plan in plans(tmp_path / "birds.yaml", tmp_path / "cache")
    )
    first, second = ({name for group in task for name in group.concepts} for task in late.tasks)
    assert len(upfront.concepts(0)) == 312
    assert set(late.concepts(0)) == first < first | second == set(late.concepts(1))
