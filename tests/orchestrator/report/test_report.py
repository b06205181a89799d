import csv
import json
import shutil
import statistics
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator import UserError, load_run
from orchestrator.report import rendering
from orchestrator.report.build import report_runs
from orchestrator.report.tables.summary import results_table, row_in_words
from orchestrator.report.tables.terminal import print_table
from orchestrator.run_folder.results_json import Results, Summary
from tests.commands import environment, run_command
from tests.orchestrator.report.run_folders import CHINESE, FORMULA, MATH, SCRIPT, SYMBOLS
from trainables.evaluation import scoring

CONCEPT_METRICS = (
    "tas gcas tas_published gcas_published diag_s jsd_r jsd_c concept_recovery concept_forgetting"
)


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def results_of(folder):
    return json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)


def table(folder, name):
    with (folder / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def renders(monkeypatch):
    """Stands in for the drawing, which is slow, and lists the studies that it was given."""
    studies = []
    monkeypatch.setattr(rendering, "render", lambda study: studies.append(study) or (b"page", {}))
    return studies


def test_results_have_every_metric_with_its_twin(binary_run):
    results = results_of(binary_run)
    arm = results["arms"][SCRIPT]
    for name in CONCEPT_METRICS.split():
        assert {name, f"{name}_untrained"} <= set(arm["summary"]) & set(arm["seeds"][0]["metrics"])
        assert results["arms"][FORMULA]["summary"][name]["reason"] == "the method has no concepts"
    assert [len(results["arms"][name]["seeds"][0]["curves"]["tas"]) for name in (SCRIPT, SYMBOLS)] == [3, 1]
    assert arm["summary"]["concept_recovery"]["mean"] > 0.5
    assert len(results["comparisons"]) == 6
    assert results["arms"][CHINESE]["varied"] == {"family": MATH, "values": {"alpha": 10}}


def test_the_tables_hold_the_means_and_differences_of_the_seeds(binary_run):
    arms = results_of(binary_run)["arms"]
    seeds = {name: [seed["metrics"]["concept_recovery"] for seed in arms[name]["seeds"]] for name in arms}
    rows = [row for row in table(binary_run, "metrics") if row["metric"] == "concept_recovery"]
    for row, name in zip(rows[:2], (SCRIPT, SYMBOLS), strict=True):
        expected = statistics.mean(seeds[name]), statistics.stdev(seeds[name])
        assert (row["arm"], float(row["mean"]), float(row["mean std"])) == pytest.approx((name, *expected))
    (row,) = table(binary_run, "differences-concept_recovery")
    difference = statistics.mean(seeds[row["arm"]]) - statistics.mean(seeds[row["minus"]])
    assert float(row["difference"]) == pytest.approx(difference) != 0


def test_tables_and_figures_are_files(binary_run, class_run):
    figures = {path.stem for run in (binary_run, class_run) for path in (run / "figures").iterdir()}
    assert {
        "score-tas",
        "stream-diag_s",
        "varied-alpha",
        "mcc-data",
        "interventions-mc2",
        "drift-auc-mc2",
    } <= figures
    assert all(path.read_bytes().startswith(b"%PDF") for path in (binary_run / "figures").iterdir())
    assert [row["arm"] for row in table(binary_run, "results")] == [SCRIPT, SYMBOLS, "'=1+1", CHINESE]
    assert r"a\_b \& 5\%" in (binary_run / "tables" / "results.tex").read_text()
    matrix = results_of(class_run)["arms"]["mc2"]["seeds"][0]["accuracy_matrix"]
    assert float(table(class_run, "experience-accuracy")[0]["experience 2"]) == pytest.approx(
        sum(matrix[1][:2]) / 2
    )
    assert float(table(class_run, "experience-forgetting")[0]["experience 2"]) == matrix[1][1] - matrix[2][1]


def test_the_terminal_table_shows_the_untrained_recovery(binary_run, capsys):
    results = Results.model_validate(results_of(binary_run))
    for metric, mean in (("concept_recovery", 0.521), ("concept_recovery_untrained", 0.379)):
        results.arms[SCRIPT].summary[metric] = Summary(mean=mean, std=None, n=1)
    print_table(results_table(results))
    assert "0.52 (0.38)" in capsys.readouterr().out


@pytest.mark.parametrize("run", ["binary_run", "class_run"])
def test_the_table_and_a_streamed_row_fit_100_columns_and_the_table_loses_no_cell(request, run, capsys):
    results = Results.model_validate(results_of(request.getfixturevalue(run)))
    name, arm = "resnet50-continual-multi-scale", next(iter(results.arms.values()))
    results.arms = {name: arm}
    for summary in arm.summary.values():
        summary.std = 0.012
    table = results_table(results)
    print_table(table)
    lines = [
        line
        for line in capsys.readouterr().out.splitlines()
        if line not in "\n".join([table.title, *table.notes])
    ]
    parts = [line.removeprefix(name).split() for line in lines if line.startswith(name)]
    assert max(map(len, lines)) <= 100 and len(parts) > 1
    assert [word for part in parts for word in part] == " ".join(table.rows[0][1:]).split()
    assert len(row := row_in_words(name, arm)) <= 100 and f"accuracy {table.rows[0][1]}, chance" in row


def test_the_records_give_back_every_key_of_results_json(binary_run, class_run):
    for stored in map(results_of, (binary_run, class_run)):
        assert Results.model_validate(stored).as_json() == stored


def test_the_command_again_changes_no_report_file_and_loads_neither_torch_nor_ray(copy):
    before = files(copy / "figures"), files(copy / "arms")
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "report", str(copy)]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert str(copy / "report.html") in done.stdout
    assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {"torch", "ray"}
    assert (files(copy / "figures"), files(copy / "arms")) == before


def test_a_lost_file_is_drawn_again(copy, renders):
    (copy / "tables" / "results.csv").unlink()
    (copy / "figures" / "mine.pdf").write_text("mine")
    report_runs([copy])
    assert len(renders) == 1
    assert [path.name for path in (copy / "figures").iterdir()] == ["mine.pdf"]


def test_stored_scores_serve_until_they_are_damaged_or_old(copy, renders, monkeypatch):
    expected, calls, score_run = results_of(copy), [], scoring.score_run
    monkeypatch.setattr(scoring, "score_run", lambda result: calls.append(result) or score_run(result))
    report_runs([copy])
    assert len(calls) == 0
    (stored,) = (copy / "arms" / "mc2" / "metrics").iterdir()
    stored.write_text(stored.read_text().replace("avg_accuracy", "damaged"))
    report_runs([copy])
    monkeypatch.setattr(scoring, "VERSION", scoring.VERSION + 1)
    report_runs([copy])
    assert (len(calls), results_of(copy), renders) == (2, expected, [])


def test_reading_a_run_changes_nothing(copy, tmp_path, renders):
    shutil.rmtree(copy / "arms" / "mc2" / "metrics")
    before = files(copy)
    assert load_run(copy).results == results_of(copy)
    report_runs([copy], tmp_path / "elsewhere")
    assert files(copy) == before
    assert (tmp_path / "elsewhere" / "report.html").exists()


@pytest.mark.parametrize("missing", ["mc2/seeds", "mc2"])
def test_a_run_in_progress_gets_a_partial_report(copy, missing):
    shutil.rmtree(copy / "arms" / missing)
    before = (copy / "results.json").read_bytes()
    with hold(Folder(copy), wait=False):
        report_runs([copy])
    assert "This report is partial" in (copy / "report.html").read_text()
    assert (copy / "results.json").read_bytes() == before


def test_a_run_and_its_copy_give_one_row_with_one_seed(class_run, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)  # Slow, and `class_run` has saved the same.
    report_runs([class_run, copy], tmp_path / "both")
    assert [(row["arm"], row["seeds"]) for row in table(tmp_path / "both", "results")] == [("mc2", "1")]
    assert "partial" not in (tmp_path / "both" / "report.html").read_text().partition("</style>")[2]


def test_runs_on_other_data_are_not_paired(binary_run, class_run, tmp_path, renders):
    study, _ = report_runs([binary_run, class_run], tmp_path)
    assert not any("classes/mc2" in (pair.arm, pair.versus) for pair in study.results.comparisons)
    assert [len(arms) for _, arms in study.streams()] == [4, 1]


def test_a_folder_that_is_no_run_gives_exit_code_2(tmp_path):
    assert "is no run" in run_command("report", tmp_path / "nothing", expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_another_runs_report_is_not_replaced(binary_run, copy):
    with pytest.raises(UserError, match="holds a run"):
        report_runs([binary_run], copy)
