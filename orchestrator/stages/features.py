"""The feature stage: each image, and each name, through each frozen encoder once."""

from collections.abc import Sequence
from contextlib import ExitStack

from datagen.features.backbones.hub import ModelRef, fetch
from datagen.features.backbones.spec import PIXELS
from datagen.features.cache import FeatureSet, shard_result
from datagen.files.images import Preprocessing
from datagen.storage.result import Result
from datagen.work import Pool
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.vocabulary import TextSet
from orchestrator.stages.context import Sweep, holding, say_damage


def passes(plans: Sequence[ArmPlan]) -> list[list[ArmPlan]]:
    """One plan for each feature set, grouped by the forward pass that gives them."""
    groups: dict[object, list[ArmPlan]] = {}
    for _, plan in sorted({plan.features.key: plan for plan in plans}.items()):
        backbone = plan.features.backbone
        shared = plan.data.stored.key, backbone.input, backbone.views, plan.features.precision
        groups.setdefault(plan.features.key if plan.features.objects else shared, []).append(plan)
    return list(groups.values())


def text_sets(plans: Sequence[ArmPlan]) -> list[TextSet]:
    return list({plan.text.key: plan.text for plan in plans if plan.text}.values())


def run(sweep: Sweep) -> None:
    for plans in passes(sweep.plans):
        sets = [plan.features for plan in plans]
        if "features" in sweep.redo or any(features.missing(plans[0].data.all_shards) for features in sets):
            with ExitStack() as locks:
                for features in sets:  # In order of key, so two sweeps cannot wait for each other.
                    locks.enter_context(holding(features.folder, sweep.monitor))
                users = (plan for plan in sweep.plans if plan.features in sets)
                _fill(plans[0], sets, sweep, gpu=any(plan.resources.gpus for plan in users))
    for text in text_sets(sweep.plans):
        if "features" in sweep.redo or not Result(text.folder).is_complete():
            with holding(text.folder, sweep.monitor):
                if "features" in sweep.redo or not Result(text.folder).is_complete():
                    _embed_texts(text, sweep)


def _embed_texts(text: TextSet, sweep: Sweep) -> None:
    _download(text.model, sweep)
    sweep.compute.connect()
    texts = text.texts()
    with sweep.compute.needing(), sweep.monitor.tracking(f"names, {text.model.name}", len(texts), lambda: 0):
        sweep.compute.pipelines.write_text_features(
            sweep.compute.name, text.folder, texts, text.model, text.aligned
        )


def _download(model: ModelRef, sweep: Sweep) -> None:
    if not model.cached:
        sweep.monitor.say(f"Downloading {model.name}.")
        fetch(model)


def _fill(plan: ArmPlan, sets: list[FeatureSet], sweep: Sweep, gpu: bool) -> None:
    shards = plan.data.all_shards
    redo = "features" in sweep.redo  # Each shard stays as it is until its new features are there.
    lacking = {features.key: set(shards if redo else features.missing(shards)) for features in sets}
    if not any(lacking.values()):
        return
    say_damage(
        sweep.monitor, (shard_result(each.folder, shard) for each in sets for shard in lacking[each.key])
    )
    _download(plan.model, sweep)
    sweep.compute.connect()
    capacity = sweep.compute.capacity
    pool = Pool(sweep.compute.cpus_without_gpus)
    if gpu and plan.model.name != PIXELS:  # One CPU cannot decode images as fast as a GPU takes them.
        preprocessing = None if plan.features.objects else Preprocessing(**plan.preprocessing)
        pool = Pool(
            min(capacity.gpus, capacity.cpus), 1, max(0, capacity.cpus - capacity.gpus), preprocessing
        )
    needed = {shard: [features for features in sets if shard in lacking[features.key]] for shard in shards}
    work = {shard: needed[shard] for shard in shards if needed[shard]}
    finished = [shard for shard in shards if shard not in work]
    total = sum(shard.rows for shard in shards)
    tracked = sweep.monitor.tracking(
        f"images, {plan.model.name}", total, lambda: sum(s.rows for s in finished)
    )
    with sweep.compute.needing(gpus=pool.gpus), tracked:
        for shard in sweep.compute.pipelines.write_features(sweep.compute.name, work, pool):
            finished.append(shard)
