"""The layout of a run folder.

    run.json                       the experiment, each arm's identity, timings and provenance
    arms/<arm>/search.json         the trials so far and the best config
    arms/<arm>/final.json          which folder holds each seed of that config
    arms/<arm>/trials/<key>/       one result for each trial and seed
    arms/<arm>/seeds/<seed>-<key>/ one result for each final run: outputs, model and checkpoints
    results.json, trials.parquet   derived from the above; replaced results move to history/

The JSON files name the folders, so a run opens without working out any key again.
"""

import re
from typing import Any

from datagen.errors import UserError
from datagen.keys import content_key
from datagen.storage.folder import Folder
from datagen.storage.result import Result

FORMAT = 1
STAGES = ("data", "features", "search", "final", "report")
RECORD = "run.json"


def safe_name(name: str) -> str:
    """`name` where it is a fine folder name on any system; otherwise something like it that is."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name):
        return name
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[:60] or 'arm'}-{content_key(name)[:6]}"


class ArmFolder:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.trials = folder / "trials"
        self.seeds = folder / "seeds"

    def read_search(self) -> dict[str, Any] | None:
        return _read(self.folder, "search.json")

    def write_search(self, search: dict[str, Any]) -> None:
        self.folder.write_json("search.json", search)

    def read_final(self) -> dict[str, Any] | None:
        return _read(self.folder, "final.json")

    def write_final(self, final: dict[str, Any]) -> None:
        self.folder.write_json("final.json", final)

    def finished_seeds(self) -> dict[int, Result]:
        """The stored final runs of the current best config."""
        names = (self.read_final() or {}).get("seeds", [])
        results = {seed: Result(self.seeds / name) for seed, name in enumerate(names)}
        return {seed: result for seed, result in results.items() if result.is_complete()}

    def forget(self, stage: str) -> None:
        """Remove what `stage` and the later ones stored."""
        first = STAGES.index(stage)
        names = {
            "search": ("search.json", "trials"),
            "final": ("final.json", "seeds"),
            "report": ("metrics",),
        }
        for later in reversed(STAGES[first:]):
            for name in names.get(later, ()):
                self.folder.delete(name)


class RunFolder:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def read_record(self) -> dict[str, Any] | None:
        record = _read(self.folder, RECORD)
        if record is not None and not (isinstance(record.get("format"), int) and "arms" in record):
            raise UserError(f"{self.folder / RECORD} was not written by a sweep. Use another folder.")
        if record and record["format"] > FORMAT:
            raise UserError(
                f"{self.folder} has format {record['format']}. Upgrade concept-orchestrator to open it."
            )
        return record

    def record(self) -> dict[str, Any]:
        if (record := self.read_record()) is None:
            raise UserError(f"{self.folder} is no run: it has no {RECORD}. Give the --out folder of a sweep.")
        return record

    def write_record(self, record: dict[str, Any]) -> None:
        self.folder.write_json(RECORD, record)

    def arm(self, name: str) -> ArmFolder:
        return ArmFolder(self.folder / "arms" / safe_name(name))


def _read(folder: Folder, name: str) -> dict[str, Any] | None:
    try:
        content = folder.read_json(name)
    except FileNotFoundError:
        return None
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise UserError(
            f"{folder / name} is damaged. Delete it and run the sweep again: finished work is kept."
        )
    return content
