"""Arms with `from`."""

import pytest

from datagen.common.errors import UserError
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.files import read_overrides
from tests.commands import numbers
from tests.feature_study import STUDY, sweep, write_study

ABLATIONS = """
  same: {from: er}
  forgetful: {from: er, buffer.size: 0}
  slow: {from: er, lr: 1e-5, epochs: 3}
"""


def arms(tmp_path, text=ABLATIONS, *overrides, only=()):
    file = write_study(tmp_path, STUDY + text) / "study.yaml"
    return {
        arm.name: arm
        for arm in load_experiment(str(file), overrides=read_overrides(overrides), only=only).arms
    }


@pytest.mark.slow
def test_each_seed_gets_what_was_chosen_for_it_without_a_trial(tmp_path):
    home = write_study(tmp_path, STUDY + ABLATIONS)
    results = sweep(home, "run", arms=["same", "forgetful", "slow"], until="report").results
    found, configs = (
        numbers(results),
        {n: [s["config"] for s in a["seeds"]] for n, a in results["arms"].items()},
    )
    assert found["same"] == {**found["er"], "trials": []} and configs["er"][0]["lr"] != 1e-3
    assert configs["forgetful"] == [{**config, "buffer.size": 0} for config in configs["er"]]
    assert configs["slow"] == [{**config, "lr": 1e-5, "epochs": 3} for config in configs["er"]]
    assert results["arms"]["forgetful"]["search"]["budget"] == 2 and not list(
        home.glob("run/arms/same/trials/*")
    )
    with pytest.raises(UserError, match=r"`fixed.buffer.size` was 0 and is now 5"):
        sweep(home, "run", arms=["forgetful"], overrides={"arms.forgetful.buffer.size": 5})
    assert numbers(sweep(home, "again", experiment=home / "run").results) == found


@pytest.mark.slow
def test_an_ablation_follows_a_new_choice(tmp_path):
    home, stale = (
        write_study(tmp_path, STUDY + ABLATIONS),
        "er has since chosen another config. Run same again.",
    )
    assert sweep(home, "run", arms=["same"], trials=1).results["arms"]["same"]["best_config"]["lr"] == 1e-9
    assert stale in sweep(home, "run", arms=["er"]).results["arms"]["same"]["notes"]
    same = sweep(home, "run", arms=["same"]).results["arms"]["same"]
    assert same["seeds"][0]["config"]["lr"] != 1e-9 and stale not in same["notes"]


def test_it_fails_with_the_arm_that_it_comes_from(tmp_path):
    home = write_study(tmp_path, STUDY + ABLATIONS)
    with pytest.raises(UserError, match="same takes its config from er, which has failed"):
        sweep(home, "run", arms=["same"], overrides={"search.metric": "concept_auc"})


def test_what_changes_an_arm_changes_its_ablations_unless_they_name_it(tmp_path):
    def epochs(flag):
        found = arms(tmp_path, ABLATIONS, flag)
        return [found[name].defaults["epochs"] for name in ("er", "same", "slow")]

    assert epochs("arms.er.epochs=7") == [7, 7, 3]
    assert epochs("epochs=7") == [7, 7, 7]
    assert epochs("arms.same.epochs=7") == [2, 7, 3]


def test_it_may_vary_a_key(tmp_path):
    found = arms(tmp_path, "  small: {from: er, vary: {buffer.size: [1, 2]}}", only=["small"])
    assert [(name, arm.winner) for name, arm in found.items()] == [
        ("er", None),
        ("small buffer.size=1", "er"),
        ("small buffer.size=2", "er"),
    ]


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ("{from: err}", "line 7: .* 'err' is none. Did you mean 'er'"),
        ("{from: bad}", "'bad' is none"),
        ("{from: er, space: {epochs: [1, 2]}}", "has no search"),
        ("{from: er, data.seed: 1}", "keeps the splits"),
        ("{from: er, vary: {data.folds: [2, 3]}}", "keeps the splits"),
        ("{from: er, alpha: 1}", "there is no key `alpha`"),
        ("{from: er, seeds: 3}", "chooses for only 2"),
    ],
)
def test_mistakes(tmp_path, arm, message):
    with pytest.raises(UserError, match=message):
        arms(tmp_path, f"  bad: {arm}")
