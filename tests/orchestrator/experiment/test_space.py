import tracemalloc

import pytest

from orchestrator.experiment.space import Choices, Interval, Space


@pytest.mark.parametrize(
    ("axes", "size", "is_grid"),
    [
        ({}, 1, True),
        ({"a": Choices((1, 2, 3)), "b": Choices(("x", "y"))}, 6, True),
        ({"a": Choices((1, 2)), "b": Interval(3, 7, False, True)}, 10, False),
        ({"a": Interval(1, 10**20, True, True)}, 10**20, False),
        ({"a": Choices((1, 2)), "b": Interval(3, 7, False, False)}, None, False),
    ],
)
def test_size(axes, size, is_grid):
    assert (Space(axes).size, Space(axes).is_grid) == (size, is_grid)


def test_points_start_from_the_defaults_and_change_the_last_key_first():
    space = Space({"a": Choices((0, 1)), "b": Interval(4, 6, False, True)})
    points = [(point["a"], point["b"]) for point in space.points({"a": 1, "b": 5})]
    assert points == [(1, 5), (1, 4), (1, 6), (0, 5), (0, 4), (0, 6)]


def test_a_default_outside_the_space_is_no_point():
    space = Space({"a": Choices((3, 2)), "b": Interval(1, 2, False, True)})
    assert [tuple(p.values()) for p in space.points({"a": 9, "b": None})] == [(3, 1), (3, 2), (2, 1), (2, 2)]


def test_an_empty_space_has_one_point():
    assert list(Space({}).points({"a": 1})) == [{}]


def test_a_wide_range_is_not_listed_in_memory():
    tracemalloc.start()
    try:
        first = next(Space({"a": Interval(1, 10**6, True, True)}).points({"a": 500}))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert first == {"a": 500}
    assert peak < 10**6


def test_an_interval_holds_its_ends_and_numbers_only():
    values = (1, 2.5, 3, 0.9, 4, None, "2")
    assert [value for value in values if value in Interval(1, 3, False, False)] == [1, 2.5, 3]
    assert [value for value in values if value in Interval(1, 3, False, True)] == [1, 3]


def test_the_description_is_plain_data():
    space = Space({"a": Choices((1, 2)), "b": Interval(1, 2, True, False)})
    assert space.describe() == {"a": [1, 2], "b": {"low": 1, "high": 2, "log": True, "whole": False}}
