"""Run folders, models and a cache that release c99f552 wrote. `write_format1.py` says how."""

import shutil
from pathlib import Path

import pytest

from orchestrator import UserError, load_model, load_run
from orchestrator.report.build import report_runs
from tests.commands import numbers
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


def test_a_finished_run_is_reused_but_for_the_methods_that_were_corrected(study):
    before, then = written(), stored("runs/photos/results.json")
    run = sweep("photos.yaml", cache="cache", until="final", arms=["ncm", "ridge"])
    assert new_since(before) == []
    assert_holds(numbers(run.results), numbers(then))
    with pytest.raises(
        UserError, match="add --arm mc2 --arm cbm --arm label-free-cbm --arm labo --redo search"
    ):
        sweep("photos.yaml", cache="cache")


def test_the_stopped_run_resumes_from_its_checkpoint_and_both_runs_extend(study):
    before, finished = written(), stored("kandy-when-finished.json")
    outputs = {
        path: path.stat().st_mtime_ns for path in Path("runs/kandy").glob("arms/cem/seeds/1-*/outputs/*")
    }
    run = sweep("kandy.yaml", cache="cache", until="final")
    assert new_since(before) == ["cem/seeds"]
    assert len(outputs) == 2 and all(path.stat().st_mtime_ns == time for path, time in outputs.items())
    assert_holds(numbers(run.results), numbers(finished), 1e-3)
    assert result_fields(finished) <= result_fields(run.results)

    before = written()
    run = sweep("kandy.yaml", cache="cache", arms=["ridge", "own"], seeds=2, until="final")
    assert new_since(before) == ["own/seeds", "ridge/seeds"]

    before = written()
    run = sweep("photos.yaml", cache="cache", arms=["ridge"], trials=2, until="search")
    assert new_since(before) == ["ridge/trials"]
    assert [trial["config"]["alpha"] for trial in run.results["arms"]["ridge"]["search"]["trials"]] == [1, 10]


def test_a_new_run_finds_the_old_cache_and_an_old_run_needs_none(study, capsys):
    sweep("kandy.yaml", cache="cache", out="new", dry_run=True)
    plan = capsys.readouterr().out
    assert "80 images in 4 tasks: stored" in plan and "clip in float32: stored" in plan
    sweep("kandy.yaml", cache="empty", dry_run=True)
    plan = capsys.readouterr().out
    assert "4 tasks to do" in plan and "cem, 4 tasks: 1 seeds to do, 1 stored" in plan
    assert "own, 4 tasks: stored" in plan


@pytest.mark.parametrize(("edit", "left"), [("# A comment.\n", "stored"), ("UNUSED = 1\n", "1 seeds to do")])
def test_a_users_method_runs_again_only_if_its_code_has_changed_since(study, capsys, edit, left):
    Path("replay_mlp.py").write_text(Path("replay_mlp.py").read_text() + edit)
    sweep("kandy.yaml", cache="cache", dry_run=True)
    assert f"own, 4 tasks: {left}" in capsys.readouterr().out


def test_a_change_is_still_refused(study):
    with pytest.raises(UserError, match=r"`fixed\.epochs` was 3 and is now 4"):
        sweep("kandy.yaml", cache="cache", arms=["cem"], overrides={"epochs": 4})


def test_a_model_that_cannot_be_taught_says_so(study):
    with pytest.raises(UserError, match="format 1, which kept neither its seed nor its exemplars"):
        load_model("runs/photos").learn("photos")
