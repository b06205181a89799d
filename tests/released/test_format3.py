"""Run folders, models and a cache that release 3ff4097 wrote. `write_format3.py` says how."""

import json
from pathlib import Path

import pytest

from orchestrator import UserError, load_model, load_run
from orchestrator.report.build import report_runs
from tests.commands import numbers
from tests.released.answers3 import QUESTIONS
from tests.released.comparing import assert_holds, new_since, stored, sweep, written

pytestmark = pytest.mark.usefixtures("third_study")


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_model_answers_as_it_did(question):
    now = json.loads(json.dumps(QUESTIONS[question]()))
    assert_holds(now, stored("answers.json")[question], tolerance=5e-3)


@pytest.mark.parametrize("source", ["taught", "runs/wide"])
def test_a_model_is_the_same_once_todays_code_has_saved_it(source):
    model = load_model(source, "ridge" if source.startswith("runs") else None)
    model.save("again")
    assert (load_model("again").predict("probes") == model.predict("probes")).all()


@pytest.mark.parametrize("name", ["wide", "folds", "words"])
def test_a_run_opens_with_its_numbers_and_gets_its_report(name):
    then = stored(f"runs/{name}/results.json")
    assert_holds(numbers(load_run(f"runs/{name}").results), numbers(then))
    report_runs([f"runs/{name}"])
    page = Path("runs", name, "report.html").read_text()
    assert all(f"{arm['summary']['avg_accuracy']['mean']:.3f}" in page for arm in then["arms"].values())


CROPPED = "its backbone saw only the central square of an image that is not square"
ONE_TASK = "its search saw one task, on which nothing is forgotten"


def test_a_run_that_is_wrong_today_says_why_in_its_results_and_its_report():
    arms = load_run("runs/wide").results["arms"]
    assert [fault.partition(" (")[0] for fault in arms["ridge"]["outdated"]] == [CROPPED, ONE_TASK]
    assert "its default was not its authors' form" in arms["labo"]["outdated"]
    assert arms["processor"]["outdated"] == []
    report_runs(["runs/folds"])
    assert "one search chose for all its class orders or folds" in Path("runs/folds/report.html").read_text()


def test_it_is_computed_again_only_on_request_and_nothing_old_is_lost():
    before, then = written(), stored("runs/wide/results.json")
    with pytest.raises(UserError, match=f"ridge is outdated, because {CROPPED}, and because {ONE_TASK}."):
        sweep("wide.yaml", cache="cache", arms=["ridge"])
    assert new_since(before) == []

    arms = sweep("wide.yaml", cache="cache", arms=["ridge"], redo="search", until="final").results["arms"]
    assert before.items() <= written().items()
    assert_holds(numbers(stored("runs/wide/history/results-1.json")), numbers(then))
    assert (arms["ridge"]["outdated"], arms["ridge"]["search"]["tasks"]) == ([], 2) and arms["labo"][
        "outdated"
    ]
    assert load_model("runs/wide", "ridge").card["preprocessing"]["squashed"]
    after = written()
    sweep("wide.yaml", cache="cache", arms=["ridge"], until="final")
    assert written() == after


def test_an_arm_that_asks_for_what_it_was_given_goes_on():
    before, then = written(), stored("runs/wide/results.json")
    settings = {"backbone.crop": True, "search.tasks": 1}
    run = sweep("wide.yaml", cache="cache", arms=["ridge", "joint"], overrides=settings, until="final")
    assert new_since(before) == [] and run.results["arms"]["ridge"]["outdated"] == []
    assert_holds(numbers(run.results), numbers(then))
