"""What a run folder has yet to send to a tracker. A process of its own sends it, so no fault reaches the sweep."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.result import Result
from orchestrator.report.results.collecting import collect_results
from orchestrator.report.results.searches import searches_in
from orchestrator.run_folder.layout import ArmFolder, RunFolder
from trainables.jobs.epochs import loss_curves

LEDGER = "tracked.json"
SILENCE_SECONDS = 60.0
"""A tracker that takes longer over one run counts as down."""
_PLACES = {
    "mlflow": ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"),
    "wandb": ("WANDB_BASE_URL", "WANDB_ENTITY", "WANDB_PROJECT"),
}
"""The variables that say where runs go. Another place gets them all anew."""


def check_tracker(name: str | None) -> None:
    if name and not find_spec(name):
        raise UserError(
            f"`track: {name}` needs its library. Run `pip install 'concept-orchestrator[{name}]'`."
        )


def track(run: RunFolder, trackers: Mapping[str, str | None], say: Callable[[str], None]) -> None:
    """Send what has finished, of each arm to its tracker."""
    if not any(trackers.values()):
        return
    results, folders = collect_results(run, keep_scores=True), run.arms()
    entries = run.record()["arms"]
    sent: dict[str, Any] = {}
    with suppress(FileNotFoundError, ValueError):  # A tracker knows a run by its id, so none is made twice.
        sent = run.folder.read_sealed(LEDGER)
    for tracker in sorted(filter(None, set(trackers.values()))):
        done = sent.setdefault(_place_key(tracker), [])
        arms = (name for name, own in trackers.items() if own == tracker)
        records = [
            each
            for name in arms
            for each in _records(results, name, folders[name], entries[name]["spec"])
            if each["id"] not in done
        ]
        if not records:
            continue
        try:
            for id_ in _send(tracker, records):
                done.append(id_)
                run.folder.write_sealed(LEDGER, sent)
        except OSError as error:
            left = sum(record["id"] not in done for record in records)
            say(f"{tracker} did not take {left} runs ({error}). The same command sends them later.")


def _place_key(tracker: str) -> str:
    """What wandb kept offline has not reached its server."""
    mode = os.environ.get("WANDB_MODE", "online") if tracker == "wandb" else "online"
    return content_key(tracker, [os.environ.get(name) for name in _PLACES[tracker]], *{mode} - {"online"})


def _data_name(data: dict[str, Any]) -> str:
    return Path(data.get("path") or data.get("curriculum") or data["source"]).name


def _loss_curves(meta: dict[str, Any]) -> dict[str, list[tuple[int, float]]]:
    """Over all the tasks of a run."""
    losses, terms = meta.get("losses", []), meta.get("loss_terms", {})
    curves: dict[str, list[tuple[int, float]]] = {"loss": []}
    for task in range(len(losses)):
        for tag, points in loss_curves(losses, task, terms.get(str(task), {})).items():
            curves.setdefault(tag, []).extend(points)
    return curves


def _records(
    results: dict[str, Any], name: str, folder: ArmFolder, spec: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    arm, experiment = results["arms"][name], results["experiment"]

    def record(
        kind: str, number: int | str, config: Any, result: Result | None, **numbers: Any
    ) -> dict[str, Any]:
        meta = result.meta() if result and result.is_complete() else {}
        curves = _loss_curves(meta)
        by_task = {"val_accuracy": meta.get("val_accuracy", []), **numbers.pop("curves")}
        curves |= {f"by_task/{metric}": list(enumerate(values, 1)) for metric, values in by_task.items()}
        return {
            "id": content_key(
                str(folder.folder),
                kind,
                config,
                result and result.folder.name,
                folder.final_file if kind == "seed" else "",
            )[:16],
            "experiment": experiment,
            "name": f"{name}/{kind}-{number}",
            "tags": {"arm": name, "kind": kind, "method": arm["method"]},
            "config": {**config, "backbone": arm["backbone"], "data": _data_name(spec["data"])},
            "curves": {key: [point for point in own if point[1] is not None] for key, own in curves.items()},
            "metrics": {key: value for key, value in numbers.pop("metrics").items() if value is not None},
            **numbers,
        }

    trials = ((own.trial_name(at), trial) for own in searches_in(arm) for at, trial in enumerate(own.trials))
    for number, trial in trials:
        stored = Result(folder.trials / trial["run"]) if trial.get("run") else None
        numbers = {
            "curves": {"val_accuracy": trial["val_curve"]},
            "metrics": {"val_accuracy": trial["val_accuracy"]},
        }
        yield record("trial", number, trial["config"], stored, failed=trial["status"] == "failed", **numbers)
    finals = folder.seed_results()
    for seed in (*arm["seeds"], *arm["failed_seeds"]):
        numbers = {key: _with_accuracy(seed.get(key, {}), arm["headline"]) for key in ("curves", "metrics")}
        yield record(
            "seed", seed["seed"], seed["config"], finals[seed["seed"]], failed="cause" in seed, **numbers
        )


def _with_accuracy(by_metric: dict[str, Any], headline: str) -> dict[str, Any]:
    """A tracker shows the table's leading figure under the table's name for it."""
    return {"accuracy": by_metric[headline], **by_metric} if headline in by_metric else by_metric


def _send(tracker: str, records: list[dict[str, Any]]) -> Iterator[str]:
    """The id of each record that the tracker has taken. An OSError says why it took no more."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as log:
        given.write(json.dumps(records).encode())
        given.seek(0)
        command = [sys.executable, "-P", str(Path(__file__).with_name("sender.py")), tracker]
        with subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, stderr=log, text=True) as child:
            lines: queue.SimpleQueue[str] = queue.SimpleQueue()

            def listen() -> None:
                assert child.stdout
                for line in child.stdout:
                    lines.put(line.strip())
                lines.put("")

            threading.Thread(target=listen, daemon=True).start()
            try:
                for _ in records:
                    if not (id_ := lines.get(timeout=SILENCE_SECONDS)):
                        log.seek(0)
                        raise OSError(log.read().decode(errors="replace").strip().rpartition("\n")[2][:300])
                    yield id_
                with suppress(subprocess.TimeoutExpired):
                    child.wait(SILENCE_SECONDS)
            except queue.Empty:
                raise OSError(f"no answer in {SILENCE_SECONDS:g} seconds") from None
            finally:
                child.kill()
