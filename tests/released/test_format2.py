"""Run folders, models and a cache that release f3a6372 wrote. `write_format2.py` says how."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from orchestrator import load_model, load_run
from orchestrator.report.build import report_runs
from tests.commands import numbers
from tests.released.answers import GOALS, QUESTIONS
from tests.released.comparing import assert_holds, new_since, stored, sweep, written
from tests.released.surface import result_fields

pytestmark = pytest.mark.usefixtures("second_study")


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_model_predicts_explains_learns_and_forgets_as_it_did(question):
    """A scene's facts have since gained each object's box and area."""
    now = json.loads(re.sub(r", box\([\d, ]+\), area\(\d+\)", "", json.dumps(QUESTIONS[question]())))
    then = stored("answers.json")[question]
    if question == "named":
        assert_same_decisions(now.pop("learn"), then.pop("learn"))
    assert_holds(now, then, tolerance=5e-3)


def assert_same_decisions(now, then):
    """For a rule model that was taught a third task. Today's learner words that rule, and judges its confidence."""
    assert_holds(now["rules"][:2], then["rules"][:2])
    assert (now["outputs"], now["concepts"]) == (then["outputs"], then["concepts"])
    new, old = np.array(now["predict"]), np.array(then["predict"])
    assert ((new > 0.5) == (old > 0.5)).all()
    assert np.delete(new, 2, axis=1) == pytest.approx(np.delete(old, 2, axis=1), abs=5e-3)


def test_every_released_predicate_is_pinned_on_scenes_of_both_answers():
    library = Path("terms/artefacts/rules.pl").read_text().partition("% A scene is")[2]
    assert set(re.findall(r"^(\w+)\(", library, re.M)) == {name.partition("/")[0] for name in GOALS}
    assert all(set(verdicts) == {"0", "1"} for verdicts in stored("answers.json")["predicates"].values())


@pytest.mark.parametrize("name", ["named", "taught"])
def test_a_model_is_the_same_once_todays_code_has_saved_it(name):
    (model := load_model(name)).save("again")
    again = load_model("again")
    assert (again.outputs, again.concepts, again.artefacts) == (
        model.outputs,
        model.concepts,
        model.artefacts,
    )
    assert (again.predict("scenes") == model.predict("scenes")).all()


def test_a_finished_run_loads_is_reused_where_it_is_right_and_gets_its_report():
    before, then = written(), stored("runs/photos/results.json")
    assert_holds(load_run("runs/photos").results, then)
    run = sweep("photos.yaml", cache="cache", until="final", arms=["tuned"])
    assert new_since(before) == []
    assert_holds(numbers(run.results), numbers(then))
    report_runs(["runs/photos"])
    page = Path("runs/photos/report.html").read_text()
    assert all(f"{arm['summary']['avg_accuracy']['mean']:.3f}" in page for arm in then["arms"].values())


def test_the_stopped_stack_resumes_from_its_checkpoints():
    before, finished = written(), stored("kandy-when-finished.json")
    outputs = {
        path: path.stat().st_mtime_ns for path in Path("runs/kandy").glob("arms/stacked/*/*/outputs/*")
    }
    run = sweep("kandy.yaml", cache="cache", arms=["stacked"], until="final")
    assert new_since(before) == ["stacked/seeds"] * 2
    assert len(outputs) == 2 and all(path.stat().st_mtime_ns == time for path, time in outputs.items())
    assert_holds(numbers(run.results), numbers(finished), 1e-3)
    assert result_fields(finished) <= result_fields(run.results)


def test_an_upgraded_rule_learner_trains_again_on_the_stored_objects():
    before = {path: time for path, time in written().items() if path.parts[0] == "cache"}
    assert load_model("runs/kandy", "rules").rules[0]["english"].startswith("Some object is")
    run = sweep("kandy.yaml", cache="cache", arms=["rules"], overrides={"arms.rules.seeds": 2}, until="final")
    assert {path: time for path, time in written().items() if path.parts[0] == "cache"} == before
    assert [seed["metrics"]["avg_accuracy"] for seed in run.results["arms"]["rules"]["seeds"]] == [1, 1]
