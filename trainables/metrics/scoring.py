"""All metrics of one final run, from its stored outputs."""

from typing import Any

import numpy as np

from datagen.source import Kind
from datagen.storage.result import Result
from trainables.metrics.accuracy import AccuracyMatrix, average_accuracy, average_forgetting, task_accuracies
from trainables.metrics.discovered import score_discovered
from trainables.metrics.named import score_named
from trainables.metrics.sheet import ONE_STEP, Sheet, Undefined
from trainables.metrics.transfer import backward_transfer, forward_transfer
from trainables.outputs import read_snapshot, snapshot_file, snapshot_name

VERSION = 1
"""Raise this when a metric or a key changes: stored scores are then computed again."""


def score_run(result: Result) -> dict[str, Any]:
    """A seed's entry in `results.json`. `undefined` has the reason for each of the `metrics` that is None."""
    meta, sheet = result.meta(), Sheet()
    truth, untrained = read_snapshot(result, "truth"), read_snapshot(result, "untrained")
    scored, kind = truth["scored"], meta["kind"]
    tasks = int(scored["tasks"].max()) + 1
    names = [snapshot_name(step) for step in range(1 if meta["joint"] else tasks)]

    def accuracies(predictions: np.ndarray) -> list[float]:
        return task_accuracies(predictions, scored["labels"], scored["tasks"], kind)

    rows = [accuracies(read_snapshot(result, name)["scored"]["predictions"]) for name in names]
    matrix = [
        [row[task] if meta["joint"] or task <= step else None for task in range(tasks)]
        for step, row in enumerate(rows)
    ]
    _score_accuracy(
        sheet, matrix, np.array(rows), np.array(accuracies(untrained["scored"]["predictions"])), kind
    )
    if snapshot_file("analysed") in result.files():
        outputs = read_snapshot(result, "analysed")["scored"]
        if "probe" in outputs:
            sheet.put("probe_accuracy", average_accuracy([accuracies(outputs["probe"].argmax(1))]))
    if kind == "binary":
        steps = [read_snapshot(result, name) for name in names]
        score_discovered(sheet, truth, steps, untrained, meta["scored_on"])
    else:
        score_named(
            sheet,
            truth,
            lambda step: read_snapshot(result, names[step])["scored"]["concepts"],
            untrained,
            meta.get("concepts_known", []),
        )
    return {
        "accuracy_matrix": matrix,
        "metrics": sheet.metrics,
        "undefined": sheet.undefined,
        "curves": sheet.curves,
        **sheet.details,
        **{key: meta[key] for key in ("concepts_known", "interventions") if key in meta},
        "memory": _memory(meta),
    }


def _score_accuracy(
    sheet: Sheet, matrix: AccuracyMatrix, rows: np.ndarray, untrained: np.ndarray, kind: Kind
) -> None:
    """`rows` is `matrix` with the accuracies on later tasks too."""
    ends = range(1, len(matrix) + 1)
    falls = [average_forgetting(matrix[:end], kind) for end in ends]
    sheet.put_curve("avg_accuracy", [average_accuracy(matrix[:end]) for end in ends])
    sheet.put_curve("avg_forgetting", [ONE_STEP if fall is None else fall for fall in falls])
    sheet.put_curve("backward_transfer", [backward_transfer(rows[:end]) for end in ends])
    if kind == "binary":
        sheet.put_curve("forward_transfer", [forward_transfer(rows[:end], untrained) for end in ends])
    else:
        sheet.put("forward_transfer", Undefined("a class has no output before it is learned"))


def _memory(meta: dict[str, Any]) -> dict[str, Any]:
    """The share of past training data that the last task could replay, and the bytes kept after it."""
    before = meta["memory"][-2] if len(meta["memory"]) > 1 else None
    return {
        "buffer_share": before["remembered"] / max(1, before["seen"]) if before else None,
        "state_bytes": meta["state_bytes"],
        "buffer_bytes": meta["memory"][-1]["remembered"] * meta["sample_bytes"],
    }
