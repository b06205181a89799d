import itertools
from statistics import median

import pytest

from orchestrator.engine.ray_optuna import TunesStudy
from orchestrator.engine.studies import PlainStudy
from orchestrator.experiment.space import Choices, Interval, Space
from orchestrator.pipeline.search.proposals import Proposer

LINE = Space({"x": Interval(0, 1, False, False)})


def search(space, defaults, sampler="tpe", *, seed=0, waves=10, score=lambda point: 0.5, study=PlainStudy):
    proposer, points = Proposer(space, defaults, sampler, seed, study), []
    for _ in range(waves):
        wave = list(itertools.islice(iter(proposer.propose, None), 4))
        proposer.tell([score(point) for point in wave])
        points += wave
    return points


def test_a_grid_starts_from_the_defaults_and_ends():
    space = Space({"a": Choices((0, 1, 10)), "b": Choices(([1], [1, 2]))})
    points = [(point["a"], point["b"]) for point in search(space, {"a": 1, "b": [1, 2]}, "grid")]
    assert points == [(1, [1, 2]), (1, [1]), (0, [1, 2]), (0, [1]), (10, [1, 2]), (10, [1])]


@pytest.mark.parametrize("sampler", ["grid", "tpe"])
def test_an_empty_space_gives_one_trial(sampler):
    assert search(Space({}), {"a": 1}, sampler) == [{}]


@pytest.mark.parametrize("score", [lambda point: -point["b"], lambda point: None])
def test_tpe_never_repeats_and_ends_when_the_space_is_used_up(score):
    space = Space({"a": Choices(("x", "y")), "b": Interval(1, 7, True, True)})
    points = [(point["a"], point["b"]) for point in search(space, {"a": "y", "b": 3}, score=score)]
    assert points[0] == ("y", 3)
    assert sorted(points) == list(itertools.product("xy", range(1, 8)))


def test_tpe_is_a_function_of_its_seed_and_scores():
    def points(seed, sign):
        return search(LINE, {"x": 0.5}, seed=seed, waves=4, score=lambda point: sign * point["x"])

    assert points(0, 1) == points(0, 1) != points(1, 1)
    assert points(0, 1) != points(0, -1)


@pytest.mark.parametrize("b", [Interval(1, 9, True, True), Interval(1e-3, 9, True, False)])
def test_rays_optuna_search_proposes_what_optuna_alone_does_through_repeats_and_failures(b):
    space, defaults = Space({"a.x": Choices(("x", [1])), "b": b}), {"a.x": "x", "b": 3}
    through_ray, alone = (
        search(
            space, defaults, waves=5, score=lambda point: point["b"] if point["b"] < 7 else None, study=study
        )
        for study in (TunesStudy, PlainStudy)
    )
    assert through_ray == alone and len(alone) >= 18


def test_tpe_moves_towards_high_scores():
    points = search(LINE, {"x": 0.1}, score=lambda point: -abs(point["x"] - 0.8))
    assert median(abs(point["x"] - 0.8) for point in points[20:]) < 0.15


def test_tpe_moves_away_from_failures():
    points = search(LINE, {"x": 0.9}, score=lambda point: 0.5 if point["x"] > 0.7 else None)
    assert sum(point["x"] > 0.7 for point in points[20:]) > 10


def test_a_log_range_is_uniform_in_the_logarithm_and_leaves_out_a_default_beyond_it():
    proposer = Proposer(Space({"lr": Interval(1e-8, 1, True, False)}), {"lr": 5}, "tpe", 0)
    rates = [proposer.propose()["lr"] for _ in range(60)]
    assert min(rates) >= 1e-8 and max(rates) <= 1
    assert 1e-6 < median(rates) < 1e-2
