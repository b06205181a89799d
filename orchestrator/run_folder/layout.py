"""Where runs and the cache go when no flag says, and the layout of a run folder.

    run.json                       the experiment, each arm's entry, timings and provenance
    arms/<arm>/search.json         the trials so far and the best config; under `others`, further searches
    arms/<arm>/final.json          which folder holds each seed, and its config
    arms/<arm>/trials/<key>/       one result for each trial and seed
    arms/<arm>/seeds/<seed>-<key>/ one result for each final run: outputs, model and checkpoints
    results.json, trials.parquet   derived from the above; replaced results move to history/

The JSON files name the folders, so a run opens without working out any key again. An arm's entry names its JSON
files: a replacement writes `search-1.json` and `final-1.json` beside the old ones, and waits under `replacements`
in `run.json` until it is whole. One write of that file then puts it in their place.
"""

import os
import re
import sys
from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.run_folder.migrations import upgrade_record

FORMAT = 3
STAGES = ("data", "features", "search", "final", "report")
RECORD = "run.json"
RESULTS = "results.json"

Entry = dict[str, Any]
"""An arm in `run.json`. Its `stored` says where its results are: see `ArmFolder`."""


def safe_name(name: str) -> str:
    """`name` where it is a fine folder name on any system; otherwise something like it that is."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name):
        return name
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[:60] or 'arm'}-{content_key(name)[:6]}"


class ArmFolder:
    """One generation of an arm's results.

    `key` stands for the arm in the keys of its runs, beside the config's values of `keyed`. `search` and `final`
    are the generations in which those stages last began anew. With `probed`, final runs also answer for
    the data's fresh scenes; those of format 1 did not.
    """

    def __init__(
        self,
        folder: Folder,
        key: str,
        keyed: list[str],
        search: int = 0,
        final: int = 0,
        probed: bool = False,
    ) -> None:
        self.probed = probed
        self.folder, self.key, self._keyed = folder, key, keyed
        self.trials, self.seeds = folder / "trials", folder / "seeds"
        first, second = (f"-{number}" if number else "" for number in (search, final))
        self.search_file, self.final_file = f"search{first}.json", f"final{second}.json"
        self.trial_curves, self.seed_curves = self.trials / f"curves{first}", self.seeds / f"curves{second}"
        self._retake = [final] if final > search else []

    def trial_key(self, config: dict[str, Any], seed: int, variation: str = "") -> str:
        """`variation` tells apart the searches of other class orders, shots and folds."""
        return content_key(
            self.key, {key: config[key] for key in self._keyed}, seed, *filter(None, [variation])
        )

    def final_key(self, config: dict[str, Any], scored_on: str) -> str:
        return content_key(self.key, {key: config[key] for key in self._keyed}, scored_on, *self._retake)

    def read_search(self) -> dict[str, Any]:
        """Empty before the stage has begun, as is `read_final`."""
        return _read(self.folder, self.search_file) or {}

    def write_search(self, search: dict[str, Any]) -> None:
        self.folder.write_sealed(self.search_file, search)

    def chosen_configs(self, runs: int) -> list[dict[str, Any]]:
        """That of each final run, or none if the search has no best config."""
        search = self.read_search()
        if search.get("best_config") is None:
            return []
        own = {run: other["best_config"] for other in search.get("others", []) for run in other["runs"]}
        return [own.get(run, search["best_config"]) for run in range(runs)]

    def read_final(self) -> dict[str, Any]:
        return _read(self.folder, self.final_file) or {}

    def write_final(self, final: dict[str, Any]) -> None:
        self.folder.write_sealed(self.final_file, final)

    def seed_results(self) -> dict[int, Result]:
        """Where the final runs of the current best config are, or will be."""
        return {
            seed: Result(self.seeds / name) for seed, name in enumerate(self.read_final().get("seeds", []))
        }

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
        return {seed: run for seed, run in finished.items() if run.meta()["status"] == "completed"}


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
        return upgrade_record(record) if record and record["format"] < FORMAT else record

    def record(self) -> dict[str, Any]:
        if (record := self.read_record()) is None:
            raise UserError(f"{self.folder} is no run: it has no {RECORD}. Give the --out folder of a sweep.")
        return record

    def write_record(self, record: dict[str, Any]) -> None:
        self.folder.write_sealed(RECORD, record)

    def keep_in_history(self, results: dict[str, Any]) -> None:
        self.folder.write_json(f"history/results-{len((self.folder / 'history').names()) + 1}.json", results)

    def arm(self, name: str, entry: Entry) -> ArmFolder:
        return ArmFolder(self.folder / "arms" / safe_name(name), **entry["stored"])

    def arms(self) -> dict[str, ArmFolder]:
        return {name: self.arm(name, entry) for name, entry in self.record()["arms"].items()}


def _read(folder: Folder, name: str) -> dict[str, Any] | None:
    try:
        return folder.read_sealed(name)
    except FileNotFoundError:
        return None
    except ValueError:
        raise UserError(
            f"{folder / name} is damaged. Delete it and run the sweep again: finished work is kept."
        ) from None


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
