"""One case of `scripts/faults.py`."""

import shutil

from scripts.faults_sweep import WatchedSweep
from tests.commands import numbers

ARM = "resnet50-continual"


def test_a_sweep_killed_in_a_final_run_ends_with_the_numbers_of_an_undisturbed_one(smoke, tmp_path):
    sweep = WatchedSweep(tmp_path, ["kandy2", "--smoke", "--arm", ARM, "--until", "final"])
    shutil.copytree(smoke.cache, tmp_path / "cache")
    shutil.copytree(
        smoke.out, tmp_path / "run", ignore=shutil.ignore_patterns("seeds", "metrics", "results.json")
    )
    sweep.kill_driver("final", steps=3)
    assert list(tmp_path.glob("run/arms/*/seeds/*/checkpoints/*/manifest.json"))
    assert numbers(sweep.run())[ARM] == numbers(smoke.results)[ARM]
