"""The stages' own work, done in this process, for tests that are not about Ray."""

from functools import partial

from datagen.features.backbones.extractor import Extractor
from datagen.features.cache import write_shard
from datagen.storage.folder import Folder
from orchestrator import run_sweep
from orchestrator.engine.in_process import InProcess
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.files import read_overrides
from orchestrator.pipeline.search.waves import ArmSearch
from orchestrator.plan.planner import plan_arms
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.run_json import Storage
from orchestrator.upgrade.run_folders import UPGRADES
from trainables.jobs.run_job import run_job

sweep_here = partial(run_sweep, in_process=True)


def plans(experiment, folder, *overrides, only=(), smoke=False):
    loaded = load_experiment(str(experiment), overrides=read_overrides(overrides), only=only, smoke=smoke)
    return plan_arms(loaded, Folder(folder), InProcess("test"), {})


def fill_cache(plan):
    for group in plan.data.missing_groups():
        plan.data.stored.write_group(plan.data.source, group)
    if missing := plan.features.missing([shard for shards in plan.data.shards for shard in shards]):
        extractor = Extractor(
            [plan.features.backbone], plan.model.revision, precision=plan.features.precision
        )
        for shard in missing:
            write_shard([plan.features], shard, extractor)
    return plan


def search(plan, folder, order=list):
    """The finished search, and how many trials had to be run. `order` arranges each wave's trials."""
    stored = Storage(key=plan.key, keyed=list(plan.arm.space.axes))
    finished, runs = ArmSearch(fill_cache(plan), ArmFolder(Folder(folder), stored, UPGRADES)), 0
    while trials := finished.pending():
        for job in order(trials)[0].jobs:
            run_job(job, plan.resources)
        runs += 1
    finished.save()
    return finished, runs


def scores(finished):
    return [(trial.config, trial.status, trial.curve) for trial in finished.trials]
