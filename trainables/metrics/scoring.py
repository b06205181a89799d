"""All metrics of one final run, from its stored outputs."""

from typing import Any

from datagen.storage.result import Result
from trainables.metrics.accuracy import average_accuracy, average_forgetting, task_accuracies
from trainables.outputs import read_snapshot, snapshot_file, snapshot_name


def score_run(result: Result) -> dict[str, Any]:
    """`accuracy_matrix`, `metrics`, and under `undefined` the reason for each metric that is None."""
    meta = result.meta()
    truth = read_snapshot(result, "truth")["scored"]
    tasks = int(truth["tasks"].max()) + 1
    matrix: list[list[float | None]] = []
    for step in range(1 if meta["joint"] else tasks):
        predictions = read_snapshot(result, snapshot_name(step))["scored"]["predictions"]
        row = task_accuracies(predictions, truth["labels"], truth["tasks"], meta["kind"])
        matrix.append([row[task] if meta["joint"] or task <= step else None for task in range(tasks)])
    metrics = {
        "avg_accuracy": average_accuracy(matrix),
        "avg_forgetting": average_forgetting(matrix, meta["kind"]),
    }
    undefined = {} if len(matrix) > 1 else {"avg_forgetting": "all tasks were learned in one step"}
    if snapshot_file("analysed") in result.files():
        outputs = read_snapshot(result, "analysed")["scored"]
        if "probe" in outputs:
            accuracies = task_accuracies(
                outputs["probe"].argmax(1), truth["labels"], truth["tasks"], meta["kind"]
            )
            metrics["probe_accuracy"] = average_accuracy([accuracies])
    known: dict[str, Any] = {key: meta[key] for key in ("concepts_known", "interventions") if key in meta}
    return {
        "accuracy_matrix": matrix,
        "metrics": metrics,
        "undefined": undefined,
        **known,
        "memory": _memory(meta),
    }


def _memory(meta: dict[str, Any]) -> dict[str, Any]:
    """The share of past training data that the last task could replay, and the bytes kept after it."""
    before = meta["memory"][-2] if len(meta["memory"]) > 1 else None
    return {
        "buffer_share": before["remembered"] / max(1, before["seen"]) if before else None,
        "state_bytes": meta["state_bytes"],
        "buffer_bytes": meta["memory"][-1]["remembered"] * meta["sample_bytes"],
    }
