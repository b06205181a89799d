"""The product's commands, run as a user runs them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def command_line(verb, *arguments):
    return [sys.executable, "-m", f"orchestrator.{verb}", *map(str, arguments)]


def environment(**changes):
    return {**os.environ, "PYTHONPATH": str(ROOT), "RAY_ADDRESS": "local", **changes}


def run_command(verb, *arguments, cwd=None, expect=0, **variables):
    done = subprocess.run(
        command_line(verb, *arguments),
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr or expect == 1
    return done


def numbers(results):
    """All of `results.json` that a seed decides."""
    return {
        name: {
            "trials": [
                (trial["config"], trial["status"], trial["val_curve"]) for trial in arm["search"]["trials"]
            ],
            "best_config": arm["best_config"],
            "seeds": [(seed["accuracy_matrix"], seed["metrics"]) for seed in arm["seeds"]],
        }
        for name, arm in results["arms"].items()
    }


@dataclass(frozen=True)
class FinishedSweep:
    out: Path
    cache: Path
    output: subprocess.CompletedProcess

    @property
    def results(self):
        return json.loads((self.out / "results.json").read_text())
