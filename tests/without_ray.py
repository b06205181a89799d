"""The stages' own work, done in this process, for tests that are not about Ray."""

import sys
from functools import cache
from types import SimpleNamespace

from datagen.features.backbones.extractor import Extractor
from datagen.features.cache import open_extractor, write_shard
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import write_texts
from datagen.storage.folder import Folder
from orchestrator.cluster.compute import Compute
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.files import read_overrides
from orchestrator.plan.planner import plan_arms
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.search.waves import ArmSearch
from trainables.jobs.entry import run_job


def plans(experiment, folder, *overrides, only=(), smoke=False):
    loaded = load_experiment(str(experiment), overrides=read_overrides(overrides), only=only, smoke=smoke)
    return plan_arms(loaded, Folder(folder), Compute("local", "test", print), {})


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
    finished, runs = (
        ArmSearch(fill_cache(plan), ArmFolder(Folder(folder), plan.key, list(plan.arm.space.axes))),
        0,
    )
    while trials := finished.pending():
        for job in order(trials)[0].jobs:
            run_job(job, plan.resources)
        runs += 1
    finished.save()
    return finished, runs


def scores(finished):
    return [(trial.config, trial.status, trial.curve) for trial in finished.trials]


def stand_in_for_ray(monkeypatch, progress=None):
    """Whole sweeps then run in this process: all but the handing out of work is the product's."""

    def write_groups(_name, source, data, groups, _node, _cpus):
        for group in groups:
            data.write_group(source, group)
            yield group

    def write_features(_name, lacking, _pool):
        for shard, sets in lacking.items():
            write_shard(sets, shard, extractor(tuple(sets)))
            yield shard

    @cache
    def extractor(sets):
        return open_extractor(
            [each.backbone for each in sets], sets[0].revision, sets[0].objects, precision=sets[0].precision
        )

    def tune(_sweep, _group, unfinished, resources, _nested):
        for each in unfinished:
            while trials := each.pending():
                for job in trials[0].jobs:
                    run_job(job, resources, progress)
            each.save()

    def train(bundles, resources, _slots, _sweep):
        for seed in (seed for bundle in bundles for seed in bundle):
            run_job(seed.job, resources, progress)

    def write_text_features(_name, folder, texts, model, aligned):
        write_texts(folder, texts, embed_texts(model.name, model.revision, texts, aligned=aligned))

    stages = (write_groups, write_features, write_text_features)
    pipelines = SimpleNamespace(
        **{work.__name__: work for work in stages}, Pool=lambda *_: SimpleNamespace(gpus=0)
    )
    monkeypatch.setitem(sys.modules, "datagen.pipelines", pipelines)
    monkeypatch.setattr(Compute, "connect", lambda _: None)
    monkeypatch.setattr("orchestrator.stages.search._tune", tune)
    monkeypatch.setattr("orchestrator.stages.final._train_all", train)
