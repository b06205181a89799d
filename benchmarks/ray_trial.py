"""The CPU time of a KANDY-2 trial under Ray Tune, against the same trial without Ray.

    python -m benchmarks.ray_trial

Two searches differ by some trials, so their difference leaves out Ray's start. Without Ray, the same trials run
in as many processes at once: with their checkpoints and validation, and then as the bare loop.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.bare_runs import bare_run
from benchmarks.cost import measure_sweep
from benchmarks.timing import cpu_seconds
from datagen.storage.folder import Folder
from orchestrator.pipeline.search.waves import ArmSearch
from orchestrator.pipeline.train_once import ready_arm
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.run_json import Storage
from orchestrator.upgrade.run_folders import UPGRADES
from trainables.jobs.job import Job, Resources
from trainables.jobs.run_job import run_job

ARM, FEW, MANY = "resnet50-continual", 2, 12


def without_ray(job: Job) -> tuple[float, float]:
    bare = sum(bare_run(job).seconds)
    return cpu_seconds(lambda: run_job(job, Resources())), bare


def main() -> None:
    plan = ready_arm("kandy2", ARM)
    with TemporaryDirectory() as home:
        few, many = (
            measure_sweep(
                "kandy2", "--arm", ARM, "--until", "search", "--trials", str(n), "--out", f"{home}/{n}"
            ).cpu
            for n in (FEW, MANY)
        )
        folder = ArmFolder(
            Folder(home) / "bare", Storage(key=plan.key, keyed=list(plan.arm.space.axes)), UPGRADES
        )
        trials = ArmSearch(plan, folder).pending()[FEW:MANY]
        with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
            whole, bare = map(fmean, zip(*pool.map(without_ray, [t.jobs[0] for t in trials]), strict=True))
    under_ray = (many - few) / (MANY - FEW)
    print(f"A trial under Ray: {under_ray:.2f} s, and {few - FEW * under_ray:.0f} s once for the command.")
    print(f"Without Ray: {whole:.2f} s. Ray adds {under_ray / whole - 1:.0%}.")
    print(f"The bare loop: {bare:.2f} s. Ray, checkpoints and validation add {under_ray / bare - 1:.0%}.")


if __name__ == "__main__":
    main()
