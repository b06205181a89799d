"""Run folders, models and a cache that release f3a6372 wrote. `write_format2.py` says how."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from datagen.storage.folder import Folder
from orchestrator import load_model, load_run
from orchestrator.report.build import report_runs
from tests.commands import numbers
from tests.released.answers import GOALS, QUESTIONS
from tests.released.comparing import assert_holds, new_since, stored, sweep, written
from tests.released.surface import result_fields
from tests.symbolic_scenes import random_scenes, truth_of
from trainables.jobs.checkpoints import Checkpoints
from trainables.rules import written as written_rules
from trainables.rules.grammar.construct import Truth

pytestmark = pytest.mark.usefixtures("second_study")


_BOX_AND_AREA = r", box\([\d, ]+\), area\(\d+\)"


@pytest.mark.parametrize("question", [name for name in QUESTIONS if name not in ("named", "terms")])
def test_a_model_predicts_explains_learns_and_forgets_as_it_did(question):
    assert_holds(QUESTIONS[question](), stored("answers.json")[question], tolerance=5e-3)


@pytest.mark.parametrize(("question", "change"), [("named", "learn"), ("terms", "written again")])
def test_a_rule_model_decides_as_it_did_and_only_its_facts_and_rewritten_rules_read_otherwise(
    question, change
):
    now, then = QUESTIONS[question](), stored("answers.json")[question]
    for state in ("as stored", change):
        for new, old in zip(now[state]["explain"], then[state]["explain"], strict=True):
            facts, added = re.subn(_BOX_AND_AREA, "", new["facts"])
            assert (facts, added) == (old.pop("facts"), len(old["objects"]))
    assert_holds(now["as stored"], then["as stored"], tolerance=5e-3)

    new, old = now[change], then[change]
    assert (new["outputs"], new["concepts"]) == (old["outputs"], old["concepts"])
    stored_rules = len(then["as stored"]["rules"])
    said, was_said = np.array(new["predict"]), np.array(old["predict"])
    assert ((said > 0.5) == (was_said > 0.5)).all()
    assert said[:, :2] == pytest.approx(
        was_said[:, :2], abs=5e-3
    )  # Today's learner judges a taught rule's odds.
    for rule, was in zip(new["rules"][:stored_rules], old["rules"], strict=False):
        assert [rule[key] for key in ("fits", "errors", "samples")] == [
            was["fits"],
            was["errors"],
            was["samples"],
        ]


def test_each_rule_in_todays_grammar_agrees_with_the_prolog_that_was_stored_for_it():
    """On random scenes, and so does the Prolog that it is written as today."""
    stored_program = Path("terms/artefacts/rules.pl").read_text()
    method = load_model("terms").module
    scenes = truth_of(random_scenes(300, seed=0, fewest=0)).scenes
    rng = np.random.default_rng(0)
    concepts = [rng.integers(size, size=scenes.present.shape) for size in method.concepts.sizes]
    scenes = replace(scenes, concepts=np.stack(concepts))
    method.keep(method.known)
    truth, facts = Truth(scenes, method.known.statements), method.facts(scenes)
    for task, rule in method.known.statements.items():
        goal = f"valid(S) :- task_{task + 1}(S)."
        then = written_rules.answers(goal, stored_program, facts, len(scenes.present))
        assert truth.of(rule).tolist() == then == method.ask_prolog(goal, scenes), task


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


def test_the_checkpoints_of_the_stopped_stack_open():
    folders = sorted(Path("runs/kandy").glob("arms/stacked/seeds/*/checkpoints"))
    found = [
        Checkpoints(Folder(each)).newest_intact(lambda record: len(record.losses) == 1) for each in folders
    ]
    assert found == [1, 1]


def test_arms_on_objects_run_again_with_todays_finder_and_delete_no_result():
    before, finished = written(), stored("kandy-when-finished.json")
    assert load_model("runs/kandy", "rules").rules[0]["english"].startswith("Some object is")
    run = sweep("kandy.yaml", cache="cache", until="final")
    assert before.items() <= written().items()
    assert [seed["metrics"]["avg_accuracy"] for seed in run.results["arms"]["rules"]["seeds"]] == [1]
    assert result_fields(finished) <= result_fields(run.results)
