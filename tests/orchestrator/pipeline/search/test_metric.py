"""`search.metric`, and a search as an Optuna study."""

import numpy as np
import optuna
import pytest

from orchestrator import UserError
from tests.without_ray import sweep_here

ALPHAS = [1e-3, 1, 1e3]


def largest_logit(outputs):
    return float(outputs["logits"].max())


def images(outputs):
    return len(outputs["labels"]) + largest_logit(outputs) * 0


@pytest.fixture
def sweep(tmp_path):
    labels = np.arange(240) % 6
    data = np.eye(6)[labels] + np.random.default_rng(0).normal(0, 0.5, (240, 6)), labels

    def run(search, out="run", until="final", data_keys=(), evaluate_on="test", **arm):
        arms = {"ridge": {"method": "ridge", "space": {"alpha": ALPHAS}, "search": search, **arm}}
        experiment = {"seeds": 1, "data": {"experiences": 3, **dict(data_keys)}, "arms": arms}
        options = {
            "out": tmp_path / out,
            "cache": tmp_path / "cache",
            "until": until,
            "evaluate_on": evaluate_on,
        }
        return sweep_here(experiment, data=data, quiet=True, **options)

    return run


def search_of(run):
    return run.results["arms"]["ridge"]["search"]


@pytest.mark.parametrize(("mode", "alpha"), [("min", 1e3), ("max", 1e-3)])
def test_ones_own_metric_chooses_the_config(sweep, mode, alpha):
    """A larger penalty shrinks every logit."""
    run = sweep({"metric": f"{__name__}:largest_logit", "mode": mode})
    assert run.results["arms"]["ridge"]["best_config"]["alpha"] == alpha
    assert run.study("ridge").best_params == {"alpha": alpha}


def test_a_metric_of_the_table_is_that_of_a_final_run_on_validation_data_and_knows_its_direction(sweep):
    run = sweep({"metric": "calibration_error_raw", "tasks": 3}, evaluate_on="val", until="report")
    scores = [trial["score"] for trial in search_of(run)["trials"]]
    assert len(set(scores)) == 3 and search_of(run)["mode"] == "min"
    assert run.results["arms"]["ridge"]["seeds"][0]["metrics"]["calibration_error_raw"] == min(scores)


def test_a_scored_trial_sees_only_the_shots_of_its_early_tasks(sweep):
    search = {"metric": f"{__name__}:images", "mode": "max"}
    run = sweep(search, until="search", data_keys={"shots": 2, "shots_in": "all"})
    assert {trial["score"] for trial in search_of(run)["trials"]} == {2 * 4}


@pytest.mark.parametrize(
    ("search", "problem"),
    [
        ({"metric": "avg_forgeting"}, "Did you mean 'avg_forgetting'"),
        ({"metric": f"{__name__}:images"}, "needs `search.mode`"),
        ({"mode": "min"}, "least accurate"),
        ({"metric": "avg_forgetting", "prune": True}, "`prune` goes by the validation accuracy"),
        ({"metric": "concept_auc"}, "cannot go by concept_auc: the method has no concepts"),
    ],
)
def test_a_metric_that_cannot_choose_is_refused(sweep, search, problem):
    with pytest.raises(UserError, match=problem):
        sweep(search)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optunas_plots_work_on_a_study(sweep):
    from matplotlib import pyplot
    from optuna.visualization import matplotlib as plots

    run = sweep({"trials": 6}, until="search", space={"alpha": {"low": 1e-3, "high": 1e3, "log": True}})
    study, trials = run.study("ridge"), search_of(run)["trials"]
    assert isinstance(study, optuna.Study)
    assert [
        (own.params["alpha"], own.value, list(own.intermediate_values.values())) for own in study.trials
    ] == [(own["config"]["alpha"], own["val_accuracy"], own["val_curve"]) for own in trials]
    history = plots.plot_optimization_history(study).collections[0].get_offsets()
    assert history[:, 1].tolist() == [own["val_accuracy"] for own in trials]
    assert len(plots.plot_intermediate_values(study).lines) == 6
    assert plots.plot_slice(study).get_xscale() == "log"
    pyplot.close("all")
