import csv
import io

import pytest
from scipy.stats import ttest_rel

from orchestrator.report.content.blocks import TextTable, number
from orchestrator.report.figures.canvas import picture, report_style
from orchestrator.report.figures.plots import heatmap
from orchestrator.report.results.over_seeds import paired_difference
from orchestrator.report.sections.hyperparameters import by_effect, effect
from orchestrator.report.tables.files import as_csv, as_latex, latex_text
from orchestrator.run_folder.search_json import TrialRecord


@pytest.mark.parametrize(("second", "includes_zero"), [([0.6, 0.71, 0.78], False), ([0.8, 0.7, 0.85], True)])
def test_the_interval_is_a_paired_t_tests(second, includes_zero):
    first = [0.7, 0.8, 0.9]
    found = paired_difference({7: 0.0, **dict(enumerate(first))}, dict(enumerate(second)))
    assert found.interval == pytest.approx(list(ttest_rel(first, second).confidence_interval(0.95)))
    assert (found.includes_zero, found.n) == (includes_zero, 3)


def test_one_seed_has_no_interval():
    found = paired_difference({0: 0.75}, {0: 0.5})
    assert (found.difference, found.interval, found.includes_zero) == (0.25, None, None)
    assert paired_difference({0: 0.75}, {1: 0.5}) is None


def test_the_key_that_moves_accuracy_comes_first():
    trials = [
        TrialRecord.model_construct(config={"idle": idle, "lr": lr / 10, "same": 1}, val_accuracy=lr / 10)
        for lr in range(9)
        for idle in ("a", [1])
    ]
    keys = by_effect(
        [*trials, TrialRecord.model_construct(config={"lr": 5}, val_accuracy=None)], ["idle", "same", "lr"]
    )
    assert [(key, effect(groups)) for key, groups in keys.items()] == [
        ("lr", pytest.approx(0.6)),
        ("idle", 0),
    ]
    assert list(keys["lr"]) == ["0 to 0.2", "0.3 to 0.5", "0.6 to 0.8"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1"])
def test_a_name_is_no_formula_but_a_negative_number_is_a_number(name):
    table = TextTable("t", "", [name, "x"], [[name, number(-0.25, 0.5)], ['a,"b"\n', number(None)]])
    assert list(csv.reader(io.StringIO(as_csv(table).decode()))) == [
        [f"'{name}", "x", "x std"],
        [f"'{name}", "-0.25", "0.5"],
        ['a,"b"\n', "", ""],
    ]


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("<script>", r"\textless{}script\textgreater{}"),
        ("a_b & 5%", r"a\_b \& 5\%"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[1]\n\n$", r"{[}1{]}  \$"),
        ("Möwe", r"M\"{o}we"),
        ("a红色", r"a\unicodetext{红色}{U+7EA2 U+8272}"),
    ],
)
def test_a_name_is_text_in_latex(name, latex):
    assert latex_text(name) == latex


def test_a_note_cannot_leave_its_latex_comment():
    text = as_latex(TextTable("t", "one\ntwo", ["x"], [[number(-0.25, 0.5)]], ["three\rfour"])).decode()
    assert text.splitlines()[:3] == ["% one two", "% three four", r"\begin{tabular}{r}"]
    assert r"$-$0.250 $\pm$ 0.500 \\" in text


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_name_is_text_in_a_figure(caplog):
    names = ["红色的鸟", r"$\nothing{$", "<script>"]
    with report_style():
        svg = picture(
            heatmap([[1, None, 0]], ("鸟", names), ("", None), (0, 1)), "name", "title"
        ).svg.decode()
    assert all(f">{text}<" in svg for text in ("红色的鸟", r"$\nothing{$", "&lt;script&gt;"))
    assert caplog.text == ""
