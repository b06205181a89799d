"""The metrics of concepts that classes are labelled with, after each experience."""

from collections.abc import Iterable, Sequence

import numpy as np

from datagen.storage.result import Result
from trainables.evaluation.impurity import MOST_CONCEPTS, oracle_impurity
from trainables.evaluation.outputs import Snapshot, read_snapshot, snapshot_file
from trainables.evaluation.recovery import auc_by_column, mean_fall
from trainables.evaluation.run_record import FinalRunRecord, InterventionCurves
from trainables.evaluation.scores import RandomFloor
from trainables.evaluation.sheet import (
    NO_CONCEPTS,
    NO_TRUE_CONCEPTS,
    NOT_FINITE,
    ONE_STEP,
    UNTRAINED,
    Sheet,
    Undefined,
    Value,
)

METRICS = ("concept_auc", "concept_forgetting", "concept_auc_unseen", "oracle_impurity")
_NONE_SHARED = Undefined("no known concept is both present and absent among the classes not yet seen")
_NONE_TO_COME = Undefined("fewer than two classes come after the first half of the experiences")
_NONE_UNSEEN = Undefined("in a blurry stream, every class may have been seen from the start")
_ALL_ALIKE = Undefined("no concept varies within a class")
_TOO_COSTLY = "choosing so many for each class would cost more than the training"
_NOT_STORED = Undefined("the run did not store this; the same sweep again adds it")


def score_named(
    sheet: Sheet, truth: Snapshot, steps: Iterable[Snapshot], untrained: Snapshot, known: Sequence[int]
) -> None:
    """A step's logits are [n, known[step]]. Concepts may be thousands, so `steps` is read one at a time."""
    if "concepts" not in untrained["scored"]:
        return sheet.leave_out(METRICS, NO_CONCEPTS)
    if "classes" not in truth or untrained["scored"]["concepts"].shape[1] != known[-1]:
        return sheet.leave_out(METRICS, Undefined("the method's concepts are not those of the classes"))
    tasks = truth["scored"]["tasks"]
    true = truth["scored"].get("concept_labels", truth["classes"]["concepts"][truth["scored"]["labels"]])
    first = int(tasks.max()) + 1 - len(known)
    sources = {"": steps, UNTRAINED: [untrained] * len(known)}
    areas = {suffix: np.full((2, len(known), known[-1]), np.nan) for suffix in sources}
    for suffix, source in sources.items():
        for step, (count, snapshot) in enumerate(zip(known, source, strict=True)):
            logits, past = snapshot["scored"]["concepts"][:, :count], tasks <= first + step
            if np.isnan(logits).any():
                return sheet.leave_out(METRICS, NOT_FINITE)
            for side, rows in enumerate((past, ~past)):
                areas[suffix][side, step, :count] = auc_by_column(logits[rows], true[rows, :count])
        sheet.put("oracle_impurity" + suffix, _impurity(logits, true))
        if "concept_labels" in truth["scored"]:
            sheet.put("concept_auc_within" + suffix, _within_classes(logits, true, truth["scored"]["labels"]))
    for suffix, (seen, unseen) in areas.items():
        _put(sheet, seen, unseen, suffix)
    arrivals = np.searchsorted(known, np.arange(known[-1]), side="right")
    means = [[_mean(row[arrivals == arrival]) for arrival in range(len(known))] for row in areas[""][0]]
    sheet.details.concept_auc_matrix = means


def score_meaning(
    sheet: Sheet, result: Result, record: FinalRunRecord, scored: dict[str, np.ndarray]
) -> None:
    """`scored` is the truth about the scored samples."""
    if sheet.metrics["concept_auc"] is None:
        for name in ("described_accuracy", "concepts_per_class", "intervention_auc"):
            sheet.put(name, Undefined(sheet.undefined["concept_auc"]))
        return
    sheet.put("intervention_auc", _intervention_area(record.interventions))
    per_class = record.concepts_per_class
    sheet.put("concepts_per_class", _NOT_STORED if per_class is None else per_class)
    if record.blurry:
        for name in ("concept_auc_unseen", "concept_auc_unseen" + UNTRAINED, "described_accuracy"):
            sheet.put(name, _NONE_UNSEEN)
            sheet.curves.pop(name, None)
    elif snapshot_file("described") in result.files():
        described = read_snapshot(result, "described")["scored"]
        labels = scored["labels"][np.isin(scored["ids"], described["ids"])]
        sheet.put("described_accuracy", float(np.mean(described["predictions"] == labels)))
        sheet.details.described_classes = len(np.unique(labels))
    else:
        sheet.put("described_accuracy", _NOT_STORED if per_class is None else _NONE_TO_COME)
    if snapshot_file("floor") in result.files():
        floor = sorted((int(k), each) for k, each in read_snapshot(result, "floor")["scored"].items())
        accuracies = [float(np.mean(each == scored["labels"])) for _, each in floor]
        sheet.details.random_floor = RandomFloor(
            counts=[count for count, _ in floor],
            accuracies=accuracies,
            skipped=record.floor_skipped or None,
            reason=_TOO_COSTLY if record.floor_skipped else None,
        )


def _impurity(logits: np.ndarray, true: np.ndarray) -> Value:
    if true.shape[1] > MOST_CONCEPTS:
        return Undefined(f"it is measured for at most {MOST_CONCEPTS:,} concepts")
    impurity = oracle_impurity(logits, true)
    return NO_TRUE_CONCEPTS if impurity is None else impurity


def _intervention_area(found: InterventionCurves | None) -> Value:
    """The model's mean accuracy over all shares of corrected concepts, which are taken in a random order."""
    if not found:
        return _NOT_STORED
    return float(np.trapezoid(found.curves["model"]["random"], found.counts) / found.counts[-1])


def _within_classes(logits: np.ndarray, true: np.ndarray, classes: np.ndarray) -> Value:
    """The mean over concepts of the AUC on pairs of images from one class."""
    wins, pairs = np.zeros((2, true.shape[1]))
    for rows in (classes == each for each in np.unique(classes)):
        count = (true[rows] == 1).sum(0) * (true[rows] == 0).sum(0)
        wins, pairs = wins + np.nan_to_num(auc_by_column(logits[rows], true[rows])) * count, pairs + count
    return float(np.mean(wins[pairs > 0] / pairs[pairs > 0])) if pairs.any() else _ALL_ALIKE


def _put(sheet: Sheet, seen: np.ndarray, unseen: np.ndarray, suffix: str) -> None:
    """From AUCs [steps, concepts] on the classes seen so far, and on the others."""
    steps = len(seen)
    falls = [mean_fall(seen[: step + 1]) for step in range(steps)]
    ahead = [_mean(row) for row in unseen]
    sheet.put_curve("concept_auc" + suffix, _or([_mean(row) for row in seen], NO_TRUE_CONCEPTS))
    sheet.put_curve("concept_forgetting" + suffix, _or(falls, ONE_STEP if steps == 1 else NO_TRUE_CONCEPTS))
    # No class is left after the last experience, so this metric is the mean of its curve.
    name, defined = "concept_auc_unseen" + suffix, [value for value in ahead if value is not None]
    sheet.put(name, float(np.mean(defined)) if defined else ONE_STEP if steps == 1 else _NONE_SHARED)
    if defined:
        sheet.curves[name] = ahead


def _mean(areas: np.ndarray) -> float | None:
    return None if np.isnan(areas).all() else float(np.nanmean(areas))


def _or(values: Sequence[float | None], why: Undefined) -> list[Value]:
    return [why if value is None else value for value in values]
