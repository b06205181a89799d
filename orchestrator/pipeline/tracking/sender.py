"""A script that reads a record from each line, sends it to a tracker, and answers. It imports nothing of ours."""

import json
import os
import re
import sys
import time
from collections import defaultdict
from typing import Any

Record = dict[str, Any]
"""A `records.TrackedRun`, with only the points that the tracker lacks."""
_ID = "orchestrator.id"


class MlflowRun:
    """One that an earlier sweep left unfinished goes on, and one that has ended stays as it is."""

    def __init__(self, record: Record) -> None:
        from mlflow import MlflowClient
        from mlflow.entities import Param

        self._client = client = MlflowClient()
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or record["experiment"]
        found = client.get_experiment_by_name(name)
        experiment = found.experiment_id if found else client.create_experiment(name)
        earlier = client.search_runs([experiment], f"tags.`{_ID}` = '{record['id']}'")
        tags = {**record["tags"], _ID: record["id"]}
        run = earlier[0] if earlier else client.create_run(experiment, tags=tags, run_name=record["name"])
        self._id, self._has_ended = run.info.run_id, run.info.status in ("FINISHED", "FAILED")
        if not self._has_ended:
            client.update_run(self._id, "RUNNING")
            client.log_batch(
                self._id, params=[Param(key, str(value)) for key, value in record["config"].items()]
            )

    def log(self, record: Record) -> None:
        from mlflow.entities import Metric

        curves = {**record["curves"], **{key: [(0, value)] for key, value in record["metrics"].items()}}
        now = int(time.time() * 1000)
        metrics = [
            Metric(re.sub(r"[^\w/ .-]", "_", key), value, now, step)
            for key, points in curves.items()
            for step, value in points
        ]
        if not self._has_ended:
            self._client.log_batch(self._id, metrics=metrics)

    def end(self, state: str) -> None:
        if not self._has_ended:
            self._client.set_terminated(self._id, "KILLED" if state == "stopped" else state.upper())


class WandbRun:
    """Curves are drawn against `epoch` and `task`."""

    def __init__(self, record: Record) -> None:
        import wandb

        self._run = wandb.init(
            project=os.environ.get("WANDB_PROJECT") or re.sub(r"[/\\#?%:,]", "-", record["experiment"]),
            id=record["id"],
            name=record["name"],
            group=record["tags"]["arm"],
            job_type=record["tags"]["kind"],
            config=record["config"],
            resume="allow",
            reinit="create_new",
            settings=wandb.Settings(
                x_disable_stats=True, x_disable_meta=True, disable_code=True, disable_git=True, console="off"
            ),
        )
        self._defined: set[str] = set()

    def log(self, record: Record) -> None:
        rows: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
        for key, points in record["curves"].items():
            axis = "task" if key.startswith("by_task/") else "epoch"
            if key not in self._defined:
                self._defined.add(key)
                self._run.define_metric(key, step_metric=axis)
            for step, value in points:
                rows[axis, step][key] = value
        for (axis, step), values in sorted(rows.items()):
            self._run.log({axis: step, **values})
        self._run.summary.update(record["metrics"])

    def end(self, state: str) -> None:
        self._run.finish(exit_code=int(state != "finished"))


def main(tracker: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Nothing that a library prints may be taken for an answer.
    quiet = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "WANDB_ERROR_REPORTING": "false",
    }
    os.environ.update({**quiet, **os.environ})
    runs: dict[str, MlflowRun | WandbRun] = {}
    for record in map(json.loads, sys.stdin):
        if record["id"] not in runs:
            runs[record["id"]] = MlflowRun(record) if tracker == "mlflow" else WandbRun(record)
        runs[record["id"]].log(record)
        if record["state"] != "running":
            runs.pop(record["id"]).end(record["state"])
        print(record["id"], file=replies, flush=True)
    for run in runs.values():
        run.end("stopped")


if __name__ == "__main__":
    main(sys.argv[1])
