"""What each tracker has been sent from a run folder, so that it gets nothing twice."""

import os
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from datagen.common.keys import content_key
from datagen.storage.folder import Folder
from orchestrator.tracking.records import Record

LEDGER = "tracked.json"
_UNDER_WAY = "under_way"
_PLACES = {
    "mlflow": ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"),
    "wandb": ("WANDB_BASE_URL", "WANDB_ENTITY", "WANDB_PROJECT"),
}
"""The variables that say where runs go. Another place gets them all anew."""


class Ledger:
    """For each place, the ids of the finished runs; and for each run that is under way, its curves' last steps."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._sent: dict[str, Any] = {}
        with suppress(
            FileNotFoundError, ValueError
        ):  # A tracker knows a run by its id, so none is made twice.
            self._sent = folder.read_sealed(LEDGER)

    def finished(self, tracker: str) -> set[str]:
        with self._lock:
            return set(self._sent.get(_place_key(tracker), ()))

    def unsent(self, tracker: str, record: Record) -> Record:
        """Without the points that the tracker has."""
        with self._lock:
            last = self._sent.get(_UNDER_WAY, {}).get(f"{_place_key(tracker)}/{record.id}", {})
        curves = {
            name: [(step, value) for step, value in points if step > last.get(name, 0)]
            for name, points in record.curves.items()
        }
        return replace(record, curves=curves)

    def enter(self, tracker: str, record: Record) -> None:
        place = _place_key(tracker)
        with self._lock:
            under_way, key = self._sent.setdefault(_UNDER_WAY, {}), f"{place}/{record.id}"
            if record.state == "running":
                last = {name: points[-1][0] for name, points in record.curves.items() if points}
                under_way[key] = {**under_way.get(key, {}), **last}
            else:
                under_way.pop(key, None)
                self._sent.setdefault(place, []).append(record.id)
            self._folder.write_sealed(LEDGER, self._sent)


def _place_key(tracker: str) -> str:
    """What wandb kept offline has not reached its server."""
    mode = os.environ.get("WANDB_MODE", "online") if tracker == "wandb" else "online"
    return content_key(tracker, [os.environ.get(name) for name in _PLACES[tracker]], *{mode} - {"online"})
