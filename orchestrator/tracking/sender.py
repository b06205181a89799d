"""A script that reads runs as JSON, sends each to a tracker, and prints its id. It imports nothing of ours."""

import json
import os
import re
import sys
import time
from collections import defaultdict
from typing import Any

Record = dict[str, Any]
_ID = "orchestrator.id"


def to_mlflow(record: Record) -> None:
    """A run that an earlier attempt left unfinished is replaced."""
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client, name = MlflowClient(), os.environ.get("MLFLOW_EXPERIMENT_NAME") or record["experiment"]
    found = client.get_experiment_by_name(name)
    experiment = found.experiment_id if found else client.create_experiment(name)
    for run in client.search_runs([experiment], f"tags.`{_ID}` = '{record['id']}'"):
        if run.info.status != "RUNNING":
            return
        client.delete_run(run.info.run_id)
    run = client.create_run(experiment, tags={**record["tags"], _ID: record["id"]}, run_name=record["name"])
    curves, now = (
        {**record["curves"], **{k: [(0, v)] for k, v in record["metrics"].items()}},
        int(time.time() * 1000),
    )
    client.log_batch(
        run.info.run_id,
        metrics=[
            Metric(re.sub(r"[^\w/ .-]", "_", k), v, now, step) for k, own in curves.items() for step, v in own
        ],
        params=[Param(key, str(value)) for key, value in record["config"].items()],
    )
    client.set_terminated(run.info.run_id, "FAILED" if record["failed"] else "FINISHED")


def to_wandb(record: Record) -> None:
    """Curves are drawn against `epoch` and `task`."""
    import wandb

    project = os.environ.get("WANDB_PROJECT") or re.sub(r"[/\\#?%:,]", "-", record["experiment"])
    run = wandb.init(
        project=project,
        id=record["id"],
        name=record["name"],
        group=record["tags"]["arm"],
        job_type=record["tags"]["kind"],
        config=record["config"],
        resume="allow",
        settings=wandb.Settings(
            x_disable_stats=True, x_disable_meta=True, disable_code=True, disable_git=True
        ),
    )
    rows: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for key, points in record["curves"].items():
        run.define_metric(key, step_metric=(axis := "task" if key.startswith("by_task/") else "epoch"))
        for step, value in points:
            rows[axis, step][key] = value
    for (axis, step), values in sorted(rows.items()):
        run.log({axis: step, **values})
    run.summary.update(record["metrics"])
    run.finish(exit_code=int(record["failed"]))


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Nothing that a library prints may be taken for an id.
    quiet = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "WANDB_ERROR_REPORTING": "false",
    }
    os.environ.update({**quiet, **os.environ})
    for each in json.load(sys.stdin):
        {"mlflow": to_mlflow, "wandb": to_wandb}[sys.argv[1]](each)
        print(each["id"], file=replies, flush=True)
