"""Run folders, models and a cache that release 3ff4097 wrote. `write_format3.py` says how."""

import json
from pathlib import Path

import pytest

from orchestrator import load_model, load_run
from orchestrator.report.build import report_runs
from tests.commands import numbers
from tests.released.answers3 import QUESTIONS
from tests.released.comparing import assert_holds, stored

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
