"""The feature stage: each image, and each name, through each frozen encoder once."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing

from datagen.features.backbones.hub import ModelRef, fetch
from datagen.features.backbones.spec import NO_MODEL
from datagen.features.cache import FeatureSet, shard_result
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import write_texts
from datagen.pool_work import EmbedImages, Pool, in_order
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.engine.executor import Executor
from orchestrator.pipeline.stages.context import Sweep, holding, say_damage
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.vocabulary import TextSet

_IMAGES_AN_ACTOR = 128
"""Fewer take less time than an actor's start."""


def passes(plans: Sequence[ArmPlan]) -> list[list[ArmPlan]]:
    """One plan for each feature set, grouped by the forward pass that gives them."""
    groups: dict[object, list[ArmPlan]] = {}
    by_key = {each.features.key: each for plan in plans for each in plan.embedders}
    for _, plan in sorted(by_key.items()):
        features, backbone = plan.features, plan.features.backbone
        shared = plan.data.stored.key, backbone.input, backbone.views, features.precision, features.sample
        groups.setdefault(plan.features.key if plan.features.objects else shared, []).append(plan)
    return list(groups.values())


def text_sets(plans: Sequence[ArmPlan]) -> list[TextSet]:
    return list({plan.text.key: plan.text for plan in plans if plan.text}.values())


def pass_of(plan: ArmPlan, plans: Sequence[ArmPlan]) -> list[ArmPlan]:
    """The pass that gives `plan` its features. The key of its first features stands for it."""
    return next(
        shared for shared in passes(plans) if any(each.features.key == plan.features.key for each in shared)
    )


def takes_a_gpu(plan: ArmPlan) -> bool:
    return plan.on_gpus and _has_model(plan)


def _has_model(plan: ArmPlan) -> bool:
    return any(each.name not in NO_MODEL for each in plan.image_models)


def run(plan: ArmPlan, sweep: Sweep) -> None:
    for shared in (pass_of(each, sweep.plans) for each in plan.embedders):
        if sweep.is_first_to_need(shared[0].features.key):
            _embed_images(shared, sweep)
    if plan.text and sweep.is_first_to_need(plan.text.key):
        _embed_texts(plan.text, sweep)


def _embed_images(shared: list[ArmPlan], sweep: Sweep) -> None:
    sets = [plan.features for plan in shared]
    if "features" in sweep.redo or any(features.missing(shared[0].data.all_shards) for features in sets):
        with ExitStack() as locks:
            for features in sets:  # In order of key, so two sweeps cannot wait for each other.
                locks.enter_context(holding(features.folder, sweep.monitor))
            users = (plan for plan in sweep.plans if any(each.features in sets for each in plan.embedders))
            _fill(shared[0], sets, sweep, gpu=any(plan.on_gpus for plan in users))


def _embed_texts(text: TextSet, sweep: Sweep) -> None:
    """A vocabulary is small enough for one CPU."""

    def is_needed() -> bool:
        return "features" in sweep.redo or not Result(text.folder).is_complete()

    if not is_needed():
        return
    folder, texts, model, aligned = text.folder, text.texts(), text.model, text.aligned

    def embed(_: int) -> None:
        write_texts(folder, texts, embed_texts(model.name, model.revision, texts, aligned=aligned))

    with holding(folder, sweep.monitor):
        if is_needed():
            _download(model, sweep)
            sweep.executor.start()
            with sweep.monitor.tracking(f"names, {model.name}", len(texts), lambda: 0):
                sweep.executor.run_all("texts", embed, 1, Pool(1))


def _download(model: ModelRef, sweep: Sweep) -> None:
    if not model.cached:
        sweep.monitor.say(f"Downloading {model.name}.")
        fetch(model)


def _fill(plan: ArmPlan, sets: list[FeatureSet], sweep: Sweep, gpu: bool) -> None:
    shards = plan.features.covered(plan.data.all_shards)
    if not (needed := _lacking(shards, sets, sweep)):
        return
    for model in plan.image_models:
        _download(model, sweep)
    if "features" in sweep.redo and (found := _found_folder(plan)) and sweep.is_first_to_need(found.name):
        found.delete()
    sweep.executor.start()
    has_model = _has_model(plan)
    gpu = gpu and has_model

    def images_done() -> int:
        return sum(shard.rows for shard in shards if shard not in needed)

    with sweep.monitor.tracking(f"images, {plan.pass_title}", sum(s.rows for s in shards), images_done):
        while needed:
            workers, embed = sweep.workers(gpu), EmbedImages(in_order(needed), "cuda" if gpu else "cpu")
            pool = (
                _model_pool(plan, embed, workers, sweep.executor)
                if has_model
                else _plain_pool(embed, workers)
            )
            with closing(sweep.executor.map("features", embed, len(embed.work), pool)) as items:
                for item in items:
                    del needed[embed.work[item][0]]
                    sweep.between_items()
                    if len(needed) > sweep.workers(gpu) >= 2 * workers:
                        break  # Training has made room, and a pool cannot be given a new limit.


def _found_folder(plan: ArmPlan) -> Folder | None:
    from datagen.features.object_cache import found_folder  # It imports SciPy.

    return found_folder(plan.features)


def object_notes(plan: ArmPlan) -> list[str]:
    """Once the stage is done: the warnings about an arm's objects."""
    if not plan.features.objects:
        return []
    from datagen.features.object_cache import object_warnings

    return object_warnings(plan.features, plan.data.shards[: len(plan.data.description.groups)])


def _lacking(shards: list[Shard], sets: list[FeatureSet], sweep: Sweep) -> dict[Shard, list[FeatureSet]]:
    """The sets that each shard must be embedded for. In a redo, it stays as it is until its new features come."""
    redo = "features" in sweep.redo
    missing = {features.key: set(shards if redo else features.missing(shards)) for features in sets}
    damaged = (shard_result(each.folder, shard) for each in sets for shard in missing[each.key])
    say_damage(sweep.monitor, damaged)
    needed = {shard: [features for features in sets if shard in missing[features.key]] for shard in shards}
    return {shard: lacking for shard, lacking in needed.items() if lacking}


def _plain_pool(embed: EmbedImages, workers: int) -> Pool:
    """Without a model to hold, tasks serve, and their processes are kept."""
    return Pool(workers, threads=True, rows=[shard.rows for shard, _ in embed.work])


def _model_pool(plan: ArmPlan, embed: EmbedImages, workers: int, executor: Executor) -> Pool:
    rows, on_gpus = [shard.rows for shard, _ in embed.work], embed.device == "cuda"
    decoders = None  # A finder needs each image at its own size.
    if not plan.features.objects:
        # One CPU cannot decode images as fast as a GPU takes them.
        spare_cpus = executor.capacity.cpus - workers if on_gpus else None
        decoders = embed.decoders(spare_cpus, plan.preprocessing)
        workers = min(workers, math.ceil(sum(rows) * (1 + plan.features.backbone.views) / _IMAGES_AN_ACTOR))
    return Pool(workers, gpus=int(on_gpus), actors=True, threads=not on_gpus, decoders=decoders, rows=rows)
