"""Numbers and names that a release has promised."""

import json
import runpy

import pytest
from typer.main import get_command

from orchestrator.commands.app import app
from tests.released import surface, trained
from trainables.registry import BUILT_IN


def test_every_built_in_method_has_pinned_numbers():
    assert {name for name, _, _ in trained.CASES.values()} == set(BUILT_IN)


@pytest.mark.parametrize("case", trained.CASES)
def test_a_method_computes_what_its_version_computed(case, tmp_path):
    pin = json.loads(trained.PINS.read_text())[case]
    assert trained.versions(case) == pin["versions"], "Pin the new version: python -m tests.released.trained"
    expected = {key: pytest.approx(values, rel=1e-3, abs=2e-4) for key, values in pin["numbers"].items()}
    assert trained.numbers(case, tmp_path) == expected, "Raise the method's `version`, or the loop's VERSION."


def test_the_public_surface_is_the_listed_one():
    listed, today = set(surface.PINS.read_text().splitlines()), set(surface.surface())
    assert sorted(listed - today) == [], "A released name, position or default is gone."
    assert sorted(today - listed) == [], "List what is new: python -m tests.released.surface"


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("verb", get_command(app).commands)
def test_each_command_runs_as_a_module(verb, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [verb, "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(f"orchestrator.{verb}", run_name="__main__")
    assert f"Usage: python -m orchestrator.{verb}" in capsys.readouterr().out


def test_the_module_that_slurm_jobs_name_runs(monkeypatch):
    monkeypatch.setattr("sys.argv", ["arrival", "0"])
    assert runpy.run_module("orchestrator.cluster.arrival", run_name="__main__")["arrived"] == 0
