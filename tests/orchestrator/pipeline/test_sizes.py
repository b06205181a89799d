"""What a sweep foresees of its size, and what grows with its arms."""

import json
import re

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.sizes import Study, patterns
from datagen.common.errors import UserError
from orchestrator.commands.status_lines import describe_progress
from orchestrator.plan import model_size
from orchestrator.plan.trial_build import TooLargeError, built_within
from orchestrator.run_folder.layout import RunFolder
from orchestrator.upgrade.run_folders import open_run
from tests.without_ray import plans, sweep_here

pytestmark = pytest.mark.slow


def sweep(study, **options):
    return sweep_here(
        study.home / "study.yaml", out=study.run, cache=study.home / "cache", quiet=True, **options
    )


@pytest.mark.parametrize(
    ("arm", "images"),
    [
        ({"method": "ridge"}, (2, 5, 40)),
        ({"method": "cbm", "epochs": 1, "all_concepts": True}, (2, 5, 20)),
        ({"method": "er", "epochs": 1, "hidden": 8000}, (2, 1, 1)),
        ({"method": "er", "epochs": 1, "buffer.size": 5000}, (100, 1, 1)),
        ({"method": "ranpac", "units": 2000, "penalty": 1}, (10, 1, 1)),
        ({"method": "fecam"}, (40, 1, 1)),
    ],
)
def test_the_forecast_is_near_what_is_written(tmp_path, capsys, arm, images):
    """The bulk is the logits, the concepts, the weights, the exemplars, and statistics that grow."""
    study = Study.of(tmp_path, patterns(40, images, 10), {"arm": arm})
    sweep(study, until="data")
    sweep(study, dry_run=True)
    forecast = float(re.search(rf"about ([0-9.]+) MB in {study.run}", capsys.readouterr().out)[1]) * 1e6
    sweep(study, until="final")
    written = sum(path.stat().st_size for path in study.run.rglob("*") if path.is_file())
    assert 1 / 1.3 < forecast / written < 1.3


def test_the_record_is_written_no_more_often_for_more_arms(tmp_path, monkeypatch):
    writes, write = [], RunFolder.write_record
    monkeypatch.setattr(RunFolder, "write_record", lambda *given: writes.append(1) or write(*given))
    varied = {"ridge": {"method": "ridge", "vary": {"alpha": list(range(1, 26))}}}
    results = sweep(study := Study.of(tmp_path, patterns(2, (2, 1, 1), 1), varied), until="final").results
    assert len(writes) <= 25  # Once after each stage of each arm would be 101.
    assert all(arm["card"] for arm in json.loads((study.run / "run.json").read_text())["arms"].values())
    assert len(results["comparisons"]) < 25 * 24 / 4


def test_the_dry_run_and_the_status_count_the_search_of_each_order(tmp_path, capsys):
    data, arm = (
        {**patterns(6, (2, 1, 1), 3), "reorder": True},
        {"method": "ridge", "space": {"alpha": [3, 1]}},
    )
    study = Study.of(tmp_path, data, {"ridge": arm}, seeds=2)
    sweep(study, dry_run=True)
    assert "4 trials to do" in capsys.readouterr().out
    results = sweep(study, until="search").results["arms"]["ridge"]
    status = list(describe_progress(open_run(study.run)))
    assert status[-3].startswith("ridge: 4 of 4 trials") and status[-1].startswith("  best trial for run 1")
    assert status[-2].endswith(f"alpha={results['best_config']['alpha']}")


class NothingLarge(TorchDispatchMode):
    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        made = operation(*args, **(kwargs or {}))
        assert not isinstance(made, torch.Tensor) or made.is_meta or made.nbytes < 10**7
        return made


def size_of(tmp_path, **fixed):
    study = Study.of(tmp_path, patterns(10, (2, 1, 1), 2), {"er": {"method": "er", **fixed}})
    (plan,) = plans(study.home / "study.yaml", tmp_path / "cache")
    with NothingLarge():
        return model_size.model_size(plan)


def test_a_model_is_measured_and_refused_without_taking_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(model_size, "memory_limit", lambda: 4 * 10**9)
    monkeypatch.setattr(model_size, "ray_is_running", lambda: False)
    assert size_of(tmp_path, hidden=1_000_000).state == 4 * (1_000_000 * (128 + 1 + 10) + 10) + 8
    with pytest.raises(UserError, match=r"8.3 GB, more than the limit of 8 GB.*`hidden` \(15,000,000\)"):
        size_of(tmp_path, hidden=15_000_000)
    with pytest.raises(UserError, match=r"11.1 GB to train, and this machine allows 4.0 GB"):
        size_of(tmp_path, hidden=5_000_000)


def test_a_constructor_that_reads_its_tensors_is_built_under_a_limit():
    def build():
        width = int(torch.full((), 6000))
        return nn.Linear(width, width)

    with pytest.raises(TooLargeError):
        built_within(build, most_bytes=12 * 10**7)
    assert not built_within(build, most_bytes=15 * 10**7).weight.is_meta
