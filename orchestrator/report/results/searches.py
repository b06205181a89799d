"""The searches of an arm in `results.json`. Each class order, draw of shots and fold has its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class StoredSearch(NamedTuple):
    number: int
    """That of the first final run that it chose for."""
    trials: list[dict[str, Any]]
    best_config: dict[str, Any] | None

    def trial_name(self, trial: int) -> str:
        return f"{self.number}.{trial}" if self.number else str(trial)


def searches_in(arm: Mapping[str, Any]) -> list[StoredSearch]:
    others = (
        StoredSearch(own["runs"][0], own["trials"], own["best_config"]) for own in arm["search"]["others"]
    )
    return [StoredSearch(0, arm["search"]["trials"], arm["best_config"]), *others]


def trial_score(trial: Mapping[str, Any]) -> float | None:
    """What its search compared: `search.metric`, or by default the validation accuracy."""
    return trial.get("score", trial["val_accuracy"])
