"""Where runs and the cache go when no flag says, and the layout of a run folder.

    run.json                       the experiment, each arm's entry, timings and provenance
    arms/<arm>/search.json         the trials so far and the best config; under `others`, further searches
    arms/<arm>/final.json          which folder holds each seed, and its config
    arms/<arm>/trials/<key>/       one result for each trial and seed
    arms/<arm>/seeds/<seed>-<key>/ one result for each final run: outputs, model and checkpoints
    source/                        the resolved experiment and the user's files, from which the run repeats
    results.json, trials.parquet   derived from the above; replaced results move to history/

The JSON files name the folders, so a run opens without working out any key again. An arm's entry names its JSON
files: a replacement writes `search-1.json` and `final-1.json` beside the old ones, and waits under `replacements`
in `run.json` until it is whole. One write of that file then puts it in their place.
"""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.records import Config, Json, Record
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.run_folder.run_json import FORMAT, ArmRecord, Storage, SweepRecord
from orchestrator.run_folder.search_json import FinalRecord, SearchRecord
from trainables.evaluation.run_record import run_record

RECORD = "run.json"
RESULTS = "results.json"
SOURCE = "source"

_Record = TypeVar("_Record", bound=Record)


class Upgrades(NamedTuple):
    """Each takes what a file holds, and gives it in today's format. `upgrade.open_run` has them."""

    run_json: Callable[[Json], Json]
    search_json: Callable[[Json], Json]


def safe_name(name: str) -> str:
    """`name` where it is a fine folder name on any system; otherwise something like it that is."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name):
        return name
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[:60] or 'arm'}-{content_key(name)[:6]}"


class ArmFolder:
    """One generation of an arm's results."""

    def __init__(self, folder: Folder, stored: Storage, upgrades: Upgrades) -> None:
        self.folder, self.key, self._keyed, self._upgrades = folder, stored.key, stored.keyed, upgrades
        self.trials, self.seeds = folder / "trials", folder / "seeds"
        first, second = (f"-{number}" if number else "" for number in (stored.search, stored.final))
        self.search_file, self.final_file = f"search{first}.json", f"final{second}.json"
        self.trial_curves, self.seed_curves = self.trials / f"curves{first}", self.seeds / f"curves{second}"
        self._retake = [stored.final] if stored.final > stored.search else []

    def trial_key(self, config: Config, seed: int, variation: str = "") -> str:
        """`variation` tells apart the searches of other class orders, shots and folds."""
        return content_key(
            self.key, {key: config[key] for key in self._keyed}, seed, *filter(None, [variation])
        )

    def final_key(self, config: Config, scored_on: str) -> str:
        return content_key(self.key, {key: config[key] for key in self._keyed}, scored_on, *self._retake)

    def has_results(self) -> bool:
        return bool(self.trials.names() or self.seeds.names())

    def read_search(self) -> SearchRecord:
        return (
            _read(self.folder, self.search_file, SearchRecord, self._upgrades.search_json) or SearchRecord()
        )

    def write_search(self, search: SearchRecord) -> None:
        self.folder.write_sealed(self.search_file, search.as_json())

    def read_final(self) -> FinalRecord | None:
        """None before the stage has begun."""
        return _read(self.folder, self.final_file, FinalRecord, dict)

    def write_final(self, final: FinalRecord) -> None:
        self.folder.write_sealed(self.final_file, final.as_json())

    def seed_results(self) -> dict[int, Result]:
        """Where the final runs of the current best config are, or will be."""
        if not (final := self.read_final()):
            return {}
        return {seed: Result(self.seeds / name) for seed, name in enumerate(final.seeds, final.first_run)}

    def finished_seeds(self) -> dict[int, Result]:
        return {seed: result for seed, result in self.seed_results().items() if result.is_complete()}

    def damaged_seeds(self) -> dict[int, str]:
        """For each final run that had finished and is no longer whole, a sentence that names the file."""
        found = {seed: result.damage() for seed, result in self.seed_results().items()}
        return {
            seed: f"{damage} The same sweep again repairs it." for seed, damage in found.items() if damage
        }

    def models(self) -> dict[int, Result]:
        """The finished seeds that did not diverge."""
        finished = self.finished_seeds()
        return {seed: run for seed, run in finished.items() if run_record(run).status == "completed"}


class RunFolder:
    def __init__(self, folder: Folder, upgrades: Upgrades) -> None:
        self.folder, self._upgrades = folder, upgrades

    def read_record(self) -> SweepRecord | None:
        return _read(self.folder, RECORD, SweepRecord, self._in_todays_format)

    def record(self) -> SweepRecord:
        if (record := self.read_record()) is None:
            raise UserError(f"{self.folder} is no run: it has no {RECORD}. Give the --out folder of a sweep.")
        return record

    def write_record(self, record: SweepRecord) -> None:
        self.folder.write_sealed(RECORD, record.as_json())

    def keep_in_history(self, results: Json) -> None:
        self.folder.write_json(f"history/results-{len((self.folder / 'history').names()) + 1}.json", results)

    def arm(self, name: str, arm: ArmRecord) -> ArmFolder:
        return ArmFolder(self.folder / "arms" / safe_name(name), arm.stored, self._upgrades)

    def arms(self) -> dict[str, ArmFolder]:
        return {name: self.arm(name, arm) for name, arm in self.record().arms.items()}

    def _in_todays_format(self, stored: Json) -> Json:
        if not (isinstance(stored.get("format"), int) and "arms" in stored):
            raise UserError(f"{self.folder / RECORD} was not written by a sweep. Use another folder.")
        if stored["format"] > FORMAT:
            raise UserError(
                f"{self.folder} has format {stored['format']}. Upgrade concept-orchestrator to open it."
            )
        return self._upgrades.run_json(stored)


def _read(
    folder: Folder, name: str, record: type[_Record], upgrade: Callable[[Json], Json]
) -> _Record | None:
    try:
        return record.model_validate(upgrade(folder.read_sealed(name)))
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder / name} is damaged. Delete it and run the sweep again: finished work is kept."
        ) from error


def default_runs() -> Folder:
    return Folder(os.environ.get("ORCHESTRATOR_RUNS") or "runs")


def default_cache() -> Folder:
    return Folder(os.environ.get("ORCHESTRATOR_CACHE") or _user_cache())


def downloads_folder(cache: Folder) -> Path:
    """Where data sets are downloaded and unpacked, which must be a file system."""
    return (cache.local_path if cache.is_local else _user_cache()) / "downloads"


def _user_cache() -> Path:
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual) / "concept-orchestrator"
