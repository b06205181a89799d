"""Where runs, the cache and downloads go when no flag says."""

import os
import sys
from pathlib import Path

from datagen.storage.folder import Folder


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
