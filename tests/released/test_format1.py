"""Run folders, models and a cache that release c99f552 wrote. `write_format1.py` says how."""

import shutil
from pathlib import Path

import pytest

from orchestrator import UserError, load_model, load_run
from orchestrator.report.build import report_runs
from tests.released.comparing import assert_holds, new_since, stored, sweep, written
from tests.released.surface import result_fields

ARMS = {
    "kandy": ["ridge", "own", "cem"],
    "photos": ["mc2", "mc2-plus", "cbm", "label-free-cbm", "labo", "ncm", "ridge"],
}


def test_the_runs_load_with_every_field_and_number(study):
    then, now = stored("runs/photos/results.json"), load_run("runs/photos").results
    assert_holds(now, then)
    half = load_run("runs/kandy").results
    assert [(len(arm["seeds"]), arm["finished"]) for arm in half["arms"].values()] == [
        (1, True),
        (1, True),
        (1, False),
    ]
    assert_holds(
        half["arms"]["cem"]["seeds"][0], stored("kandy-when-finished.json")["arms"]["cem"]["seeds"][0]
    )


@pytest.mark.parametrize("run", ARMS)
def test_the_report_is_made_again_from_the_outputs(study, run):
    before = load_run(f"runs/{run}").results
    for folder in Path("runs", run).glob("arms/*/metrics"):
        shutil.rmtree(folder)
    Path("runs", run, "report.html").unlink()
    report_runs([f"runs/{run}"])
    assert_holds(stored(f"runs/{run}/results.json"), before)
    page = Path("runs", run, "report.html").read_text()
    assert all(f"{arm['summary']['avg_accuracy']['mean']:.3f}" in page for arm in before["arms"].values())


def test_every_model_predicts_and_explains_as_it_did(study):
    for name, expected in stored("frog-predictions.json").items():
        run, arm = name.split("/")
        explanation = load_model(f"runs/{run}", arm).explain("photos/frog/0.png")
        assert list(explanation.probabilities.values()) == pytest.approx(expected, abs=1e-3), name
        assert bool(explanation.concepts) == (arm not in ("ridge", "ncm", "own"))


def test_a_sweep_computes_its_arms_again_and_deletes_no_result(study):
    before, then = written(), stored("runs/photos/results.json")
    run = sweep("photos.yaml", cache="cache", until="final", arms=["ncm", "ridge"])
    assert new_since(before) == ["ncm/seeds", "ncm/trials", "ridge/seeds", "ridge/trials"]
    for name, arm in then["arms"].items():
        assert_holds(run.results["arms"][name]["summary"], arm["summary"])
    with pytest.raises(
        UserError, match="add --arm mc2 --arm cbm --arm label-free-cbm --arm labo --redo search"
    ):
        sweep("photos.yaml", cache="cache")


def test_the_stopped_run_finishes_with_the_numbers_of_the_release(study):
    before, finished = written(), stored("kandy-when-finished.json")
    run = sweep("kandy.yaml", cache="cache", until="final")
    assert before.items() <= written().items()
    for name, arm in finished["arms"].items():
        assert_holds(run.results["arms"][name]["seeds"], arm["seeds"], 1e-3)
    assert result_fields(finished) <= result_fields(run.results)


def test_a_change_is_still_refused(study):
    with pytest.raises(UserError, match=r"`fixed\.epochs` was 3 and is now 4"):
        sweep("kandy.yaml", cache="cache", arms=["cem"], overrides={"epochs": 4})


def test_a_model_that_cannot_be_taught_says_so(study):
    with pytest.raises(UserError, match="kept neither its seed nor its exemplars"):
        load_model("runs/photos").learn("photos")
