"""Comparing what a release stored in the working folder with what today's code makes of it."""

import json
from functools import partial
from pathlib import Path

import pytest

from orchestrator import run_sweep

sweep = partial(run_sweep, in_process=True, quiet=True)


def stored(name):
    return json.loads(Path(name).read_text())


def written():
    """When each finished result of the runs and the cache was written."""
    manifests = [*Path("runs").glob("*/arms/*/*/*/manifest.json"), *Path("cache").rglob("manifest.json")]
    return {path: path.stat().st_mtime_ns for path in manifests}


def new_since(before):
    now = written()
    assert before.items() <= now.items()
    return sorted(f"{path.parts[3]}/{path.parts[4]}" for path in now.keys() - before.keys())


def assert_holds(now, then, tolerance=1e-6):
    """All of `then` is in `now`, which may have more keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, tolerance)
    elif isinstance(then, list | tuple):
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old, tolerance)
    else:
        assert now == (pytest.approx(then, abs=tolerance) if isinstance(then, float) else then)
