"""The metrics of concepts that a model discovered on binary tasks, after each task."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainables.evaluation.alignment import Points, alignment_scores, clustered_rows, clustered_steps
from trainables.evaluation.correlation import correlation_scores, mcc, varying
from trainables.evaluation.outputs import Snapshot
from trainables.evaluation.recovery import UNMATCHED, Recovery, mean_fall, recover, taught
from trainables.evaluation.scores import ConceptMatch, Correlations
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

_PUBLISHED = ("tas_published", "gcas_published")
_RECOVERY = ("concept_recovery", "concept_recovery_untaught", "concept_forgetting")
METRICS = (*_RECOVERY, "tas", "gcas", "diag_s", "jsd_r", "jsd_c", "concepts_used", *_PUBLISHED)
_SKIPPED: tuple[Value, ...] = (Undefined("a long stream is not clustered after every task"),) * 2
_FIELDS = ("tasks", "labels", "concepts")


def score_discovered(
    sheet: Sheet, truth: Snapshot, steps: Sequence[Snapshot], untrained: Snapshot, scored_on: str
) -> None:
    if "concepts" not in steps[-1]["scored"]:
        return sheet.leave_out(METRICS, NO_CONCEPTS)
    if not all(np.isfinite(a).all() for step in steps for split in step.values() for a in split.values()):
        return sheet.leave_out(METRICS, NOT_FINITE)
    last = int(truth["scored"]["tasks"].max())
    reached = range(last + 1 - len(steps), last + 1)
    splits = ("scored",) if scored_on == "val" else ("val", "scored")
    models = {"": steps, UNTRAINED: [untrained] * len(steps)}
    for suffix, snapshots in models.items():
        _recovery(sheet, truth, snapshots, splits, suffix)
    for suffix, snapshots in models.items():
        logits = [snapshot["scored"]["concepts"] for snapshot in snapshots]
        sheet.put_curves(_on_tasks_seen(truth, logits, reached), suffix)
    if "embeddings" in steps[-1]["scored"]:
        sheet.put_curves(_published(truth, steps, reached, splits, "embeddings"))
        sheet.put_curves(_published(truth, steps, reached, splits, "untrained_embeddings"), UNTRAINED)
    else:
        sheet.leave_out(_PUBLISHED, Undefined("the method has no concept embeddings"))

    on, true = steps[-1]["scored"]["concepts"] > 0, truth["scored"]["concepts"]
    sheet.details.mcc = Correlations(
        predicted_by_true=_rounded(mcc(on, true)),
        predicted_by_predicted=_rounded(mcc(on, on)),
        constant_predicted=np.flatnonzero(~varying(on)).tolist(),
        constant_true=np.flatnonzero(~varying(true)).tolist(),
    )


def _on_tasks_seen(truth: Snapshot, logits: Sequence[np.ndarray], reached: range) -> list[dict[str, Value]]:
    """The paper's metrics of each step's logits, on the scored samples of the tasks up to it."""
    tasks, labels, true = (truth["scored"][field] for field in _FIELDS)
    order = np.argsort(tasks, kind="stable")[clustered_rows(len(tasks))]
    shared = Points(logits[0][order]) if logits[0] is logits[-1] else None
    scores, clustered = [], clustered_steps(len(reached))
    for step, (values, task) in enumerate(zip(logits, reached, strict=True)):
        seen, rows = tasks <= task, order[tasks[order] <= task]
        tas, gcas = _SKIPPED
        if step in clustered:
            tas, gcas = alignment_scores(
                shared or Points(values[rows]), tasks[rows], labels[rows], true[rows]
            )
        scores.append({"tas": tas, "gcas": gcas, **correlation_scores(values[seen], true[seen])})
    return scores


def _published(
    truth: Snapshot, steps: Sequence[Snapshot], reached: range, splits: Sequence[str], field: str
) -> list[dict[str, Value]]:
    """The protocol of the paper's code: each task's samples keep the embeddings they had when it was learned."""
    vectors = np.concatenate([snapshot[split][field] for snapshot in steps for split in splits])
    rows = clustered_rows(len(vectors))
    parts = [(truth[split], truth[split]["tasks"] == task) for task in reached for split in splits]
    tasks, labels, true = (
        np.concatenate([part[f][is_of_task] for part, is_of_task in parts])[rows] for f in _FIELDS
    )
    points, scores, clustered = Points(vectors[rows]), [], clustered_steps(len(reached))
    for step, task in enumerate(reached):
        n, pair = int((tasks <= task).sum()), _SKIPPED
        if step in clustered:
            pair = alignment_scores(points, tasks[:n], labels[:n], true[:n], count_constant=True)
        scores.append(dict(zip(_PUBLISHED, pair, strict=True)))
    return scores


def _recovery(
    sheet: Sheet, truth: Snapshot, steps: Sequence[Snapshot], splits: Sequence[str], suffix: str
) -> None:
    """Every step is scored on the samples of all tasks, so that a change comes from the model alone."""

    def recovered(step: Snapshot) -> Recovery:
        return recover(*(side[split]["concepts"] for split in ("val", "scored") for side in (step, truth)))

    found = [recovered(steps[0])] * len(steps) if steps[0] is steps[-1] else list(map(recovered, steps))
    tasks, labels, true = (np.concatenate([truth[split][name] for split in splits]) for name in _FIELDS)
    is_taught, scores = taught(true, tasks, labels), np.stack([each.scores for each in found])
    usable = ~np.isnan(scores[-1])

    def means(chosen: np.ndarray) -> list[Value]:
        why = Undefined("every true concept is some task's label") if usable.any() else NO_TRUE_CONCEPTS
        return scores[:, chosen].mean(1).tolist() if chosen.any() else [why] * len(steps)

    falls = [mean_fall(scores[: step + 1]) for step in range(len(steps))]
    why = ONE_STEP if usable.any() else NO_TRUE_CONCEPTS
    sheet.put_curve("concept_recovery" + suffix, means(usable))
    sheet.put_curve("concept_recovery_untaught" + suffix, means(usable & ~is_taught))
    sheet.put_curve("concept_forgetting" + suffix, [why if fall is None else fall for fall in falls])
    if not suffix:
        last = found[-1]
        sheet.details.concept_matches = [
            ConceptMatch(
                true=index,
                predicted=None if last.predicted[index] == UNMATCHED else int(last.predicted[index]),
                sign=int(last.signs[index]),
                taught=bool(is_taught[index]),
                scores=_rounded(scores[:, index]),
            )
            for index in np.flatnonzero(usable).tolist()
        ]


def _rounded(values: np.ndarray) -> Any:
    return values.round(6).tolist()
