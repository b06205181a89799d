"""All metrics of one final run, from its stored outputs."""

from typing import Any

from datagen.storage.result import Result
from trainables.metrics.accuracy import average_accuracy, average_forgetting, task_accuracies
from trainables.outputs import read_snapshot, snapshot_name


def score_run(result: Result) -> dict[str, Any]:
    """`accuracy_matrix`, `metrics`, and under `undefined` the reason for each metric that is None."""
    meta = result.meta()
    truth = read_snapshot(result, "truth")["scored"]
    tasks = int(truth["tasks"].max()) + 1
    matrix: list[list[float | None]] = []
    for step in range(1 if meta["joint"] else tasks):
        predictions = read_snapshot(result, snapshot_name(step))["scored"]["predictions"]
        seen = slice(len(predictions))
        row = task_accuracies(predictions, truth["labels"][seen], truth["tasks"][seen], meta["kind"])
        matrix.append([row[task] if meta["joint"] or task <= step else None for task in range(tasks)])
    metrics = {
        "avg_accuracy": average_accuracy(matrix),
        "avg_forgetting": average_forgetting(matrix, meta["kind"]),
    }
    undefined = {} if len(matrix) > 1 else {"avg_forgetting": "all tasks were learned in one step"}
    return {"accuracy_matrix": matrix, "metrics": metrics, "undefined": undefined}
