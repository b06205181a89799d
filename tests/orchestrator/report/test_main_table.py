"""Methods in rows, and data sets or protocols in groups of columns."""

import re
import shutil
import subprocess
from statistics import fmean, stdev

import pytest
from typer.testing import CliRunner

from datagen.common.errors import UserError
from orchestrator import load_run
from orchestrator.commands.app import app
from orchestrator.report.results.collecting import collect_results
from orchestrator.report.results.study import study_of
from orchestrator.report.tables.bold import bold_arms
from orchestrator.report.tables.paper_table import TableOptions, paper_table
from orchestrator.upgrade.run_folders import open_run
from tests.feature_study import STUDY, sweep, write_study

pytestmark = pytest.mark.slow

BIRDS = "birds_50% & 鸟"
PROTOCOLS = """
data: {source: folder, path: features.npz, experiences: 3}
seeds: 1
vary: {data.shots: [null, 2]}
arms:
  ridge: {method: ridge}
  idle: {method: finetune, epochs: 1, lr: 1}
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    text = STUDY + "  fine_tune: {method: finetune, epochs: 2, lr: 0.05}"
    homes = {
        name: write_study(tmp_path_factory.mktemp("data"), text, at)
        for at, name in enumerate(("cars", BIRDS))
    }
    return [sweep(home, name).path for name, home in homes.items()]


@pytest.fixture(scope="module")
def protocols(tmp_path_factory):
    return sweep(write_study(tmp_path_factory.mktemp("protocols"), PROTOCOLS), "run")


def study(*paths):
    return study_of([(run := open_run(path), collect_results(run)) for path in paths])


def body(table):
    lines = table.partition("\\midrule\n")[2].partition("\\bottomrule")[0].splitlines()
    return [line.removesuffix(r" \\").split(" & ") for line in lines]


@pytest.fixture(scope="module")
def written(runs, tmp_path_factory):
    home = tmp_path_factory.mktemp("paper")
    flags = [
        "--out",
        home / "report",
        "--table",
        home / "table.tex",
        "--figure",
        home / "curves.pdf",
        "--grouped",
    ]
    flags += [
        "--std",
        "--percent",
        "--columns",
        "accuracy,forgetting,trained_parameters",
        "--label",
        "cars=Cars #1",
    ]
    flags += ["--latex-label", r"er=ER~\cite{er}", "--latex-label", "accuracy=$A_T$"]
    result = CliRunner().invoke(app, ["report", *runs, *map(str, flags)])
    assert result.exit_code == 0, result.output
    return home


def test_three_methods_on_two_data_sets(runs, written):
    table = (written / "table.tex").read_text()
    assert r"\multicolumn{3}{c}{Cars \#1} & \multicolumn{3}{c}{birds\_50\% \& \unicodetext" in table
    assert (
        r"\cmidrule(lr){2-4} \cmidrule(lr){5-7}" in table
        and r"Method & $A_T$ (\%) & Forgetting (\%)" in table
    )
    rows = body(table)
    assert [row[0] for row in rows] == ["ridge", r"ER~\cite{er}", r"fine\_tune"]
    for run, column in zip(runs, (1, 4), strict=True):
        values = [
            100 * seed["metrics"]["last_accuracy"] for seed in load_run(run).results["arms"]["ridge"]["seeds"]
        ]
        assert rows[0][column] == rf"\textbf{{{fmean(values):.1f} $\pm$ {stdev(values):.1f}}}"
        assert rows[0][column + 2] == str(6 * (8 + 1))
    assert (
        "standard deviation over runs" in table
        and "Search budgets were unequal: from 1 to 2 trials." in table
    )
    assert (written / "report/figures/curves.pdf").is_file() and (
        written / "report/tables/costs.csv"
    ).is_file()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs pdfLaTeX.")
def test_it_compiles_with_its_figure(written):
    (written / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}\par"
        r"\includegraphics{curves}\begin{thebibliography}{1}\bibitem{er} Replay.\end{thebibliography}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=written, input=b"", capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    assert r"\citation{er}" in (written / "paper.aux").read_text()


def test_equal_budgets_get_no_remark_and_a_name_chooses_an_arm_in_each_run(runs):
    options = TableOptions(["costs"], ["er", "ridge"], grouped=True)
    table = paper_table(study(*runs), options).decode()
    assert "unequal" not in table and [row[0] for row in body(table)] == ["er", "ridge"]
    kept = 8 * (8 * 8 + 6 * 8 + 6) + 4 * 54  # Its sums, and its weights.
    assert re.fullmatch(rf"\d+\.\d 54 54 {kept / 1000:.1f} kB 2", " ".join(body(table)[1][1:6]))


def test_two_arms_cannot_share_a_cell(runs):
    with pytest.raises(UserError, match="cars/ridge and cars/er would both be ridge under cars"):
        paper_table(study(*runs), TableOptions(labels=["er=ridge"], grouped=True))


def test_each_protocol_has_its_own_columns_and_its_own_best(protocols):
    found = study(protocols.path)
    assert {"ridge data.shots=null", "ridge data.shots=2"} <= bold_arms(found.results, "accuracy", False)
    table = paper_table(found, TableOptions(grouped=True)).decode()
    assert r"{c}{study} & \multicolumn{5}{c}{study, 2 shots}" in table
    assert [row[0] for row in body(table)] == ["ridge", "idle"] and "Harmonic mean" in table


def test_few_shot_runs_have_base_and_novel_accuracy(protocols):
    arms, outputs = protocols.results["arms"], protocols.outputs("ridge data.shots=2")
    hits, metrics = (
        outputs["predictions"] == outputs["labels"],
        arms["ridge data.shots=2"]["seeds"][0]["metrics"],
    )
    base, novel = hits[outputs["labels"] < 2].mean(), hits[outputs["labels"] >= 2].mean()
    assert (metrics["base_accuracy"], metrics["novel_accuracy"]) == pytest.approx(
        (base, novel)
    ) and base > novel > 0
    assert metrics["harmonic_accuracy"] == pytest.approx(2 * base * novel / (base + novel))
    assert "base_accuracy" not in arms["ridge data.shots=null"]["summary"]
