"""What the results table leads with, what it counts as kept, and what it prints in bold."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.report.build import report_runs
from orchestrator.report.results.collecting import collect_results
from orchestrator.report.results.over_seeds import comparisons, summary
from orchestrator.report.results.study import study_of
from orchestrator.report.results.terms import Terms
from orchestrator.report.tables.bold import bold_arms
from orchestrator.report.tables.paper_table import TableOptions, paper_table
from orchestrator.report.tables.summary import results_table, row_in_words
from orchestrator.run_folder.results_json import ArmResults, ComparedArms, SeedResults
from orchestrator.upgrade.run_folders import open_run
from tests.orchestrator.report.run_folders import add_arm, add_copies, new_run
from tests.streams import build_job, build_stream
from trainables import Method, Prediction
from trainables.baselines.ncm import NearestClassMean
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job


class Knows(NearestClassMean):
    """Right on these classes, and wrong on all others."""

    classes = ()

    def predict(self, inputs, interventions=None):
        logits = super().predict(inputs).logits
        is_known = torch.isin(logits.argmax(1), torch.tensor(self.classes))
        return Prediction(torch.where(is_known[:, None], logits, -logits))


class KnowsEarly(Knows):
    classes = (0, 1, 2, 3, 4, 5)


class KnowsLate(Knows):
    classes = (6, 7)


class Writes(Method):
    """It keeps 100 bytes of text, and no tensor."""

    def grow(self, vocabulary):
        self.outputs, self.artefacts["notes.txt"] = len(vocabulary.outputs), "x" * 100

    def predict(self, inputs, interventions=None):
        return Prediction(torch.zeros(len(inputs["pooled"]), self.outputs))


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Six classes come first, and then two, one by one. So `late` wins two experiences of three."""
    home = tmp_path_factory.mktemp("uneven")
    plan = build_stream(home / "cache", "classes", tasks=8, classes_per_task=1)
    plan = replace(plan, tasks=(sum(plan.tasks[:6], ()), *plan.tasks[6:]))
    run = new_run(home / "run", "uneven")
    for name, method in (("late", "KnowsLate"), ("early", "KnowsEarly")):
        add_arm(run, name, plan, f"{__name__}:{method}", 1)
    return plan, run


def column(table, heading):
    return [row[table.header.index(heading)] for row in table.rows]


def bold(table, heading):
    return {table.rows[row][0] for row, at in table.best if table.header[at] == heading}


def test_for_classes_the_table_goes_by_image(uneven):
    results = collect_results(uneven[1])
    table = results_table(results, compact=False)
    assert (column(table, "accuracy"), column(table, "chance")) == (["0.250", "0.750"], ["0.125"] * 2)
    assert column(table, "accuracy over tasks") == ["0.667", "0.333"]
    assert bold(table, "arm") == bold(table, "accuracy") == {"early"}
    early = results.as_json()["arms"]["early"]
    assert early["summary"]["avg_accuracy"]["mean"] == pytest.approx(1 / 3)
    assert early["summary"]["val_accuracy"]["mean"] == 0.75
    assert early["above_chance"]["difference"] == 0.75 - 0.125
    assert early["seeds"][0]["chance_curve_by_image"] == pytest.approx([1 / 6, 1 / 7, 1 / 8])
    assert row_in_words("early", results.arms["early"]).startswith(
        "result: early on test data: accuracy 0.750, chance 0.125"
    )


def test_the_papers_table_and_the_report_go_by_image(uneven, tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    study, _ = report_runs([uneven[1].folder.local_path], tmp_path)
    text = paper_table(study, TableOptions(["accuracy,avg_accuracy"], (), (), False)).decode()
    assert r"Method & Accuracy & Accuracy over tasks \\" in text and r"early & \textbf{0.750" in text
    page = (tmp_path / "report.html").read_text()
    assert '<figure id="figure-stream-last_accuracy"><b>accuracy</b>' in page
    assert "<details open><summary>Differences in accuracy</summary>" in page
    assert "\nearly,late,0.5," in (tmp_path / "tables/differences-last_accuracy.csv").read_text()


def test_a_trial_on_classes_is_scored_by_image(uneven, tmp_path):
    job = build_job(uneven[0].without_test(), tmp_path, f"{__name__}:KnowsEarly")
    run_job(job, Resources())
    assert Result(job.folder).meta()["val_accuracy"] == pytest.approx([1, 6 / 7, 6 / 8])


def test_all_that_is_kept_between_tasks_is_counted_in_bytes(uneven, tmp_path):
    run = new_run(tmp_path / "run", "kept")
    add_arm(run, "ridge", uneven[0], "ridge", 1)
    add_arm(run, "er", uneven[0], "er", 1, config={"epochs": 1, "buffer": {"size": 10}})
    add_arm(run, "text", uneven[0], f"{__name__}:Writes", 1)
    ridge, replay, text = column(results_table(collect_results(run)), "kept between tasks")
    assert ridge.value >= 8 * (48 * 48 + 8 * 48)  # Its sums of products, and each class's sum.
    weights, ids, features = 4 * 8 * (48 + 1), 8 * (10 + 1), 10 * 4 * 48
    assert (replay.value, replay, text.value) == (weights + ids + features, "3.6 kB", 100)


def arms_with(metric, values, **more):
    """An arm for each list of `values`, which has one for each seed."""
    arms = {}
    for name, own in values.items():
        seeds = [
            SeedResults.model_construct(seed=seed, metrics={metric: value}) for seed, value in enumerate(own)
        ]
        scored = {"headline": "avg_accuracy", "data": "", "evaluated_on": "test", "tasks": [["task"]]}
        scored["setting"] = "continual"
        arms[name] = ArmResults.model_construct(seeds=seeds, summary=summary(seeds), **scored | more)
    return arms


def bold_among(arms, metric="rule_fidelity"):
    terms = dict.fromkeys(arms, Terms("binary", {}, {}))
    return bold_arms(
        ComparedArms(experiment="", arms=arms, comparisons=comparisons(arms, terms)), metric, lowest=False
    )


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ([0.767] * 3, {"rules"}),
        ([0.767], {"rules"}),
        ([0.987] * 3, {"rules", "other"}),
        ([0.76, 0.77, 0.78], {"rules"}),
        ([0.8, 1.0, 1.0], {"rules", "other"}),
    ],
)
def test_an_arm_without_spread_is_bold_only_where_it_ties(other, expected):
    assert bold_among(arms_with("rule_fidelity", {"other": other, "rules": [0.987] * 3})) == expected


def test_arms_on_other_tasks_have_a_best_of_their_own():
    easy = arms_with("rule_fidelity", {"a": [0.9], "b": [0.8]})
    hard = arms_with("rule_fidelity", {"c": [0.5], "d": [0.6]}, tasks=[["hard"]])
    alone = arms_with("rule_fidelity", {"e": [1.0]}, tasks=[["trivial"]])
    assert bold_among(easy | hard | alone) == {"a", "d"}


def test_many_arms_are_compared_with_the_extremes_and_bold_is_as_with_all_pairs(monkeypatch):
    rng = np.random.default_rng(0)
    arms = arms_with("rule_fidelity", {str(at): rng.normal(at / 100, 0.05, 4).tolist() for at in range(40)})
    assert len(comparisons(arms, dict.fromkeys(arms, Terms("binary", {}, {})))) == 39 + 38
    found = bold_among(arms)
    monkeypatch.setattr("orchestrator.report.results.pairs.ALL_PAIRS_UP_TO", 40)
    assert 1 < len(found) < 40 and found == bold_among(arms)


def test_the_chosen_arms_of_a_large_run_are_compared_with_each_other(uneven, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.report.results.pairs.ALL_PAIRS_UP_TO", 2)
    run = open_run(Folder(shutil.copytree(uneven[1].folder.local_path, tmp_path / "run")))
    add_copies(run, "late", 2)
    study, chosen = study_of([(run, collect_results(run))]), {"late-0", "late-1"}
    assert not any({pair.arm, pair.versus} == chosen for pair in study.results.comparisons)
    (pair,) = study.among(sorted(chosen)).comparisons
    assert pair.metrics["last_accuracy"].difference == 0
