"""What each tracker has been sent from a run folder, so that it gets nothing twice."""

import os
import threading
from contextlib import suppress
from dataclasses import replace

from datagen.common.keys import content_key
from datagen.common.records import Record
from datagen.storage.folder import Folder
from orchestrator.pipeline.tracking.records import TrackedRun
from orchestrator.upgrade.run_folders import tracked_json

LEDGER = "tracked.json"
_PLACES = {
    "mlflow": ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"),
    "wandb": ("WANDB_BASE_URL", "WANDB_ENTITY", "WANDB_PROJECT"),
}
"""The variables that say where runs go. Another place gets them all anew."""


class _Sent(Record):
    finished: dict[str, list[str]] = {}
    """For each place, the ids of the finished runs."""
    under_way: dict[str, dict[str, int]] = {}
    """For each place and run that is under way, its curves' last steps."""


class Ledger:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock, self._sent = folder, threading.Lock(), _Sent()
        # A tracker knows a run by its id, so none is made twice if this file is lost.
        with suppress(FileNotFoundError, ValueError):
            self._sent = _Sent.model_validate(tracked_json(folder.read_sealed(LEDGER)))

    def finished(self, tracker: str) -> set[str]:
        with self._lock:
            return set(self._sent.finished.get(_place_key(tracker), ()))

    def unsent(self, tracker: str, record: TrackedRun) -> TrackedRun:
        """Without the points that the tracker has."""
        with self._lock:
            last = self._sent.under_way.get(f"{_place_key(tracker)}/{record.id}", {})
        curves = {
            name: [(step, value) for step, value in points if step > last.get(name, 0)]
            for name, points in record.curves.items()
        }
        return replace(record, curves=curves)

    def enter(self, tracker: str, record: TrackedRun) -> None:
        place = _place_key(tracker)
        with self._lock:
            under_way, key = self._sent.under_way, f"{place}/{record.id}"
            if record.state == "running":
                last = {name: points[-1][0] for name, points in record.curves.items() if points}
                under_way[key] = {**under_way.get(key, {}), **last}
            else:
                under_way.pop(key, None)
                self._sent.finished.setdefault(place, []).append(record.id)
            self._folder.write_sealed(LEDGER, self._sent.as_json())


def _place_key(tracker: str) -> str:
    """What wandb kept offline has not reached its server."""
    mode = os.environ.get("WANDB_MODE", "online") if tracker == "wandb" else "online"
    return content_key(tracker, [os.environ.get(name) for name in _PLACES[tracker]], *{mode} - {"online"})
