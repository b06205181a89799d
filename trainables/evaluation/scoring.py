"""All metrics of one final run, from its stored outputs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from statistics import harmonic_mean

import numpy as np
from pydantic import TypeAdapter, ValidationError

from datagen.storage.result import Result
from trainables.evaluation.answers import Answers
from trainables.evaluation.attributes import score_attributes
from trainables.evaluation.discovered import score_discovered
from trainables.evaluation.errors import score_calibration
from trainables.evaluation.headline import headline_accuracy
from trainables.evaluation.memory import kept_memory
from trainables.evaluation.named import score_meaning, score_named
from trainables.evaluation.outputs import Snapshot, read_snapshot, snapshot_file, snapshot_name
from trainables.evaluation.run_record import FinalRunRecord, final_run_record
from trainables.evaluation.scores import ScoredRun, Scores
from trainables.evaluation.sheet import NO_LOGITS, ONE_LABEL, ONE_STEP, Sheet, Undefined, Value
from trainables.explanations import RuleSummary
from trainables.training.scenarios import SCENARIOS, Scenario

_RULES = "model/artefacts/rules.json"

VERSION = 8
"""Raise this when a metric or a key changes: stored scores are then computed again."""
AccuracyMatrix = Sequence[Sequence[float | None]]
"""`matrix[z][j]` is the accuracy on task j after training task z, and None for j > z. One row when joint."""


def score_run(result: Result) -> ScoredRun:
    record, sheet = final_run_record(result), Sheet()
    truth, untrained = read_snapshot(result, "truth"), read_snapshot(result, "untrained")
    scored, scenario = truth["scored"], SCENARIOS[record.kind]
    tasks = int(scored["tasks"].max()) + 1
    names = [snapshot_name(step) for step in range(1 if record.joint else tasks)]

    def accuracies(predictions: np.ndarray) -> list[float]:
        return scenario.accuracies(predictions, scored["labels"], scored["tasks"])

    predictions = [read_snapshot(result, name)["scored"]["predictions"] for name in names]
    rows, last = list(map(accuracies, predictions)), read_snapshot(result, names[-1])
    matrix = _seen_so_far(rows, record.joint)
    at_first = np.array(accuracies(untrained["scored"]["predictions"]))
    _score_accuracy(sheet, matrix, np.array(rows), at_first, scenario)
    if scenario.outputs_grow:
        _score_by_image(sheet, matrix, np.bincount(scored["tasks"]))
    if record.scored_on == "test":
        sheet.put("val_accuracy", _headline(last["val"]["predictions"], truth["val"], scenario))
    _score_without_copies(sheet, predictions[-1], scored, scenario)
    probe = _probe_predictions(result)
    if probe:
        sheet.put("probe_accuracy", average_accuracy([accuracies(probe[0])]))
    answers = Answers.of(scored, predictions, probe)
    if scenario.outputs_grow:
        sheet.put("balanced_accuracy", float(answers.terms(scenario)["balanced_accuracy"][0].sum()))
        sheet.details.chance_curve_by_image = answers.chance_by_image(scenario)
    sheet.details.chance, sheet.details.chance_curve = answers.chance(scenario)
    _score_few_shot(sheet, answers, bool(record.few_shot))
    score_calibration(sheet, last, truth, scenario)
    if record.kind == "classes":
        _score_task_incremental(sheet, last["scored"], scored)
    if snapshot_file("fresh") in result.files():
        _score_fidelity(sheet, **read_snapshot(result, "fresh")["scored"])
    if _RULES in result.files():
        with suppress(ValidationError):  # A user's method may keep anything under that name.
            sheet.details.rules = TypeAdapter(list[RuleSummary]).validate_json(result.read(_RULES))
    steps = (read_snapshot(result, name) for name in names)
    if not scenario.outputs_grow:
        score_discovered(sheet, truth, list(steps), untrained, record.scored_on)
    else:
        score_named(sheet, truth, steps, untrained, record.concepts_known or [])
        score_meaning(sheet, result, record, scored)
        _score_own_labels(sheet, result, record, scored, (last, untrained))
    scores = Scores(
        accuracy_matrix=[list(row) for row in matrix],
        metrics=sheet.metrics,
        undefined=sheet.undefined,
        curves=sheet.curves,
        **dict(sheet.details),
        tasks=record.tasks,
        concepts_known=record.concepts_known,
        interventions=record.interventions,
        fold=record.fold,
        refused=record.refused,
        parameters=record.parameters,
        memory=kept_memory(result, record),
    )
    return ScoredRun(scores=scores, answers=answers.to_text())


def _score_few_shot(sheet: Sheet, answers: Answers, is_few_shot: bool) -> None:
    """At the end: the accuracy on the first experience's classes, on all others, and their harmonic mean."""
    if not is_few_shot:
        for metric in ("base_accuracy", "novel_accuracy"):
            sheet.details.chance.pop(metric, None)
        return
    base, novel = (float(answers.hits[-1, rows].mean()) for rows in (answers.tasks == 0, answers.tasks > 0))
    sheet.put("base_accuracy", base)
    sheet.put("novel_accuracy", novel)
    sheet.put("harmonic_accuracy", harmonic_mean([base, novel]))


def _score_own_labels(
    sheet: Sheet,
    result: Result,
    record: FinalRunRecord,
    scored: dict[str, np.ndarray],
    models: tuple[Snapshot, Snapshot],
) -> None:
    """Where each image has concept labels. `models` are the outputs of the last model and the untrained one."""
    if "concept_labels" in scored and sheet.metrics["concept_auc"] is not None:
        names = json.loads(result.read("model/model.json"))["concepts"]
        trained, untrained = (each["scored"]["concepts"] for each in models)
        score_attributes(sheet, names, scored["concept_labels"], (trained, untrained), record.held_out)


def _seen_so_far(rows: Sequence[Sequence[float]], joint: bool) -> AccuracyMatrix:
    """The accuracies after each step, without those on later tasks or on tasks with one label."""
    return [
        [value if (joint or task <= step) and not np.isnan(value) else None for task, value in enumerate(row)]
        for step, row in enumerate(rows)
    ]


def _headline(predictions: np.ndarray, truth: dict[str, np.ndarray], scenario: Scenario) -> Value:
    labels, tasks = truth["labels"], truth["tasks"]
    is_defined = scenario.weights(labels, tasks).any()
    return headline_accuracy(scenario, predictions, labels, tasks) if is_defined else ONE_LABEL


def _score_without_copies(
    sheet: Sheet, predictions: np.ndarray, truth: dict[str, np.ndarray], scenario: Scenario
) -> None:
    """The headline accuracy on those of a benchmark's test images that no other split has."""
    if "is_copy" in truth and (kept := ~truth["is_copy"]).any():
        fresh = {key: truth[key][kept] for key in ("labels", "tasks")}
        sheet.put("accuracy_without_copies", _headline(predictions[kept], fresh, scenario))


def _probe_predictions(result: Result) -> list[np.ndarray]:
    """One array if the method has a probe, and otherwise none."""
    if snapshot_file("analysed") not in result.files():
        return []
    analysed = read_snapshot(result, "analysed")["scored"]
    return [analysed["probe"].argmax(1)] if "probe" in analysed else []


def _score_task_incremental(
    sheet: Sheet, outputs: dict[str, np.ndarray], truth: dict[str, np.ndarray]
) -> None:
    """Its chance is the share of each experience's largest class."""
    sheet.put("task_incremental_accuracy", _within_tasks(outputs, truth))
    if sheet.metrics.get("task_incremental_accuracy") is not None:
        by_task = (truth["labels"][truth["tasks"] == task] for task in range(truth["tasks"].max() + 1))
        largest = [np.bincount(labels).max() / len(labels) for labels in by_task]
        sheet.details.chance["task_incremental_accuracy"] = float(np.mean(largest))


def _score_accuracy(
    sheet: Sheet, matrix: AccuracyMatrix, rows: np.ndarray, untrained: np.ndarray, scenario: Scenario
) -> None:
    """`rows` is `matrix` with the accuracies on later tasks too."""
    ends = range(1, len(matrix) + 1)
    sheet.put_curve("avg_accuracy", [average_accuracy(matrix[:end]) for end in ends])
    sheet.put_curve("avg_forgetting", [average_forgetting(matrix[:end], scenario) for end in ends])
    sheet.put_curve("backward_transfer", [backward_transfer(rows[:end]) for end in ends])
    if scenario is not SCENARIOS["classes"]:
        sheet.put_curve("forward_transfer", [forward_transfer(rows[:end], untrained) for end in ends])
    else:
        sheet.put("forward_transfer", Undefined("a class has no output before it is learned"))


def _score_by_image(sheet: Sheet, matrix: AccuracyMatrix, images: np.ndarray) -> None:
    """The field's two figures, which weigh images and not experiences."""
    rows = np.array(matrix, float)
    so_far = np.nansum(rows * images, 1) / (~np.isnan(rows) @ images)
    sheet.put_curve("last_accuracy", so_far.tolist())
    means = np.cumsum(so_far) / np.arange(1, len(rows) + 1)
    sheet.put_curve("avg_incremental_accuracy", means.tolist() if len(rows) == len(images) else [ONE_STEP])


def _within_tasks(outputs: dict[str, np.ndarray], truth: dict[str, np.ndarray]) -> Value:
    """The mean accuracy over experiences, when a prediction chooses among its own experience's classes."""
    if "logits" not in outputs:
        return NO_LOGITS
    task_of = np.full(outputs["logits"].shape[1], -1)
    task_of[truth["labels"]] = truth["tasks"]
    chosen = np.where(task_of == truth["tasks"][:, None], outputs["logits"], -np.inf).argmax(1)
    return _mean(SCENARIOS["classes"].accuracies(chosen, truth["labels"], truth["tasks"]))


def _score_fidelity(sheet: Sheet, answers: np.ndarray, verdicts: np.ndarray) -> None:
    """Balanced accuracy against each task's true rule, on scenes [n, tasks] from the templates of all tasks."""
    scores = [
        float(said[true].mean() + (~said[~true]).mean()) / 2 if true.any() and not true.all() else None
        for said, true in zip(answers.T, verdicts.T, strict=True)
    ]
    defined = [score for score in scores if score is not None]
    sheet.put(
        "rule_fidelity", float(np.mean(defined)) if defined else Undefined("no true rule divides the scenes")
    )
    sheet.details.rule_fidelities = scores


def _mean(by_task: Sequence[float | None] | np.ndarray) -> Value:
    """Over the tasks that have a value."""
    values = np.array(by_task, float)
    return float(np.mean(values[~np.isnan(values)])) if not np.isnan(values).all() else ONE_LABEL


def average_accuracy(matrix: AccuracyMatrix) -> Value:
    """The mean over the tasks seen, after the last: MC²'s FAA."""
    return _mean(matrix[-1])


def average_forgetting(matrix: AccuracyMatrix, scenario: Scenario) -> Value:
    """The mean fall over all tasks but the last."""
    if len(matrix) < 2:
        return ONE_STEP
    rows = np.array(matrix, float)[:, : len(matrix) - 1]
    return _mean(scenario.before_forgetting(rows[:-1]) - rows[-1])


def backward_transfer(accuracies: np.ndarray) -> Value:
    """The mean gain of an earlier task since it was learned, from the accuracy [z, j] on every task j after z."""
    earlier = len(accuracies) - 1
    return _mean(accuracies[-1, :earlier] - accuracies.diagonal()[:earlier]) if earlier else ONE_STEP


def forward_transfer(accuracies: np.ndarray, untrained: np.ndarray) -> Value:
    """The mean gain of a task just before it is learned, over the untrained model's accuracy [j] on it."""
    later = np.arange(1, len(accuracies))
    return _mean(accuracies[later - 1, later] - untrained[later]) if len(later) else ONE_STEP
