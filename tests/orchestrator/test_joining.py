"""Sweeps that share the seeds of an arm."""

import pytest

from datagen.common.errors import UserError
from orchestrator import load_model
from orchestrator.report.results.collecting import collect_results
from orchestrator.report.results.study import study_of
from orchestrator.report.tables.paper_table import TableOptions, paper_table
from orchestrator.upgrade.run_folders import open_run
from tests.feature_study import sweep, write_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = write_study(tmp_path_factory.mktemp("joining"))
    for out, first, seeds in (("whole", 0, 4), ("early", 0, 2), ("late", 2, 2)):
        sweep(home, out, first_seed=first, seeds=seeds)
    return home


def study(home, *names):
    return study_of([(run := open_run(home / name), collect_results(run)) for name in names])


@pytest.mark.parametrize("parts", [("early", "late"), ("late", "early"), ("late", "whole", "early")])
def test_the_parts_give_the_rows_of_one_sweep_and_a_seed_counts_once(home, parts):
    whole, pooled = study(home, "whole"), study(home, *parts)
    assert whole.arms["er"].summary["last_accuracy"].std > 0.01
    untimed = {"search", "training_seconds"}
    for name, arm in whole.arms.items():
        assert pooled.arms[name].model_dump(exclude=untimed) == arm.model_dump(exclude=untimed)
        assert sorted(pooled.arms[name].training_seconds) == [0, 1, 2, 3]
    assert pooled.results.comparisons == whole.results.comparisons
    assert paper_table(pooled, TableOptions()) == paper_table(whole, TableOptions())


def test_a_later_part_keeps_its_seeds_numbers(home):
    assert [seed.seed for seed in study(home, "late").arms["er"].seeds] == [2, 3]
    assert load_model(home / "late", "er", 3).saved.read("model.safetensors") == (
        load_model(home / "whole", "er", 3).saved.read("model.safetensors")
    )
    with pytest.raises(UserError, match="`first_seed` was 2 and is now 0"):
        sweep(home, "late")


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"overrides": {"epochs": 1}}, "`fixed.epochs` is 2 and 1"),
        ({"trials": 1}, "`search.trials` is 2 and 1"),
        ({"evaluate_on": "val"}, '`--evaluate-on` is "test" and "val"'),
    ],
)
def test_an_arm_that_differs_is_refused_by_its_field(home, tmp_path, options, field):
    sweep(home, tmp_path / "other", first_seed=2, seeds=1, arms=["er"], **options)
    with pytest.raises(
        UserError, match=f"The seeds of er in .*early and in .*other cannot be joined: {field}"
    ):
        study(home, "early", tmp_path / "other")


def test_each_data_set_joins_its_own_parts(home, tmp_path):
    other = write_study(tmp_path, seed=1)
    for first in (0, 1):
        sweep(other, f"birds-{first}", first_seed=first, seeds=1, arms=["ridge"])
    both = study(home, "early", other / "birds-0", "late", other / "birds-1")
    assert {name: len(arm.seeds) for name, arm in both.arms.items()} == {
        "early/ridge": 4,
        "early/er": 4,
        "birds-0/ridge": 2,
    }
