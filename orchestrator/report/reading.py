"""A run folder, opened for reading."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datagen.storage.folder import Folder
from orchestrator.report.results import collect_results
from orchestrator.run_folder.layout import RunFolder


@dataclass(frozen=True)
class Run:
    """A sweep's folder and its results."""

    path: str
    results: dict[str, Any]
    """As in `results.json`. For a sweep that is under way, what has finished so far."""


def load_run(path: str | Path) -> Run:
    """Open the run folder at `path`, local or `s3://`. It starts no Ray and changes nothing."""
    run = RunFolder(Folder(path))
    return Run(str(run.folder), collect_results(run))
