"""A sweep under Ray whose runs are stacked, and whose arm's name is not ASCII."""

import json

import pytest

from orchestrator import run_sweep
from tests.commands import run_command

EXPERIMENT = """
data: {source: kandy, curriculum: kandy2, tasks: 2, train_size: 10, val_size: 4, test_size: 4}
backbone: scripts.small_backbone:SmallBackbone
seeds: 2
arms:
  café:
    method: cem
    fixed: {concepts: 6, embedding: 4, epochs: 2, batch_size: 5}
    space: {lr: [1e-3, 3e-3]}
"""


def test_stacked_runs_under_ray_end_as_lone_ones(tmp_path, shared_ray):
    (file := tmp_path / "small.yaml").write_text(EXPERIMENT, encoding="utf-8")
    run_command(
        "sweep", file, "--set", "stack=2", "--out", "stacked", "--cache", "cache", cwd=tmp_path, **shared_ray
    )
    lone = run_sweep(file, out=tmp_path / "lone", cache=tmp_path / "cache", in_process=True, quiet=True)
    stacked = json.loads((tmp_path / "stacked" / "results.json").read_bytes())
    found, expected = (results["arms"]["café"]["seeds"] for results in (stacked, lone.results))
    assert len(found) == 2
    for own, other in zip(found, expected, strict=True):
        assert own["accuracy_matrix"] == other["accuracy_matrix"]
        assert own["metrics"] == pytest.approx(other["metrics"], abs=1e-3)
