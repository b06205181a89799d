"""Each final run's metrics, computed once and kept in `arms/<arm>/metrics/`."""

from contextlib import suppress
from typing import Any

from datagen.keys import content_key
from datagen.storage.result import Result
from orchestrator.run_folder.layout import ArmFolder
from trainables.metrics import scoring


def seed_scores(arm: ArmFolder, result: Result, keep: bool) -> dict[str, Any]:
    """The scores of `result`. They are stored only with `keep`, and a damaged copy is computed again."""
    folder, name = arm.folder / "metrics", f"{result.folder.name}.json"
    key = content_key(scoring.VERSION, result.entries(), result.meta())
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored = folder.read_json(name)
        if stored["key"] == content_key(key, stored["scores"]):
            return stored["scores"]
    scores = scoring.score_run(result)
    if keep:
        folder.write_json(name, {"key": content_key(key, scores), "scores": scores})
    return scores
