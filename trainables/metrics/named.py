"""The metrics of concepts that classes are labelled with, after each experience."""

from collections.abc import Iterable, Sequence

import numpy as np

from trainables.metrics.outputs import Snapshot
from trainables.metrics.recovery import auc_by_column, mean_fall
from trainables.metrics.sheet import (
    NO_CONCEPTS,
    NO_TRUE_CONCEPTS,
    NOT_FINITE,
    ONE_STEP,
    UNTRAINED,
    Sheet,
    Undefined,
    Value,
)

METRICS = ("concept_auc", "concept_forgetting", "concept_auc_unseen")
_NONE_SHARED = Undefined("no known concept is both present and absent among the classes not yet seen")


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
    for suffix, (seen, unseen) in areas.items():
        _put(sheet, seen, unseen, suffix)
    arrivals = np.searchsorted(known, np.arange(known[-1]), side="right")
    means = [[_mean(row[arrivals == arrival]) for arrival in range(len(known))] for row in areas[""][0]]
    sheet.details["concept_auc_matrix"] = means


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
