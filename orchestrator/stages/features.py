"""The feature stage: each image, and each name, through each frozen encoder once."""

from collections.abc import Sequence
from contextlib import ExitStack

from datagen.features.backbones.hub import ModelRef, fetch
from datagen.features.backbones.spec import NO_MODEL
from datagen.features.cache import FeatureSet, shard_result
from datagen.features.text_encoders import embed_texts
from datagen.features.texts import write_texts
from datagen.files.images import Preprocessing
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from datagen.workers.work import EmbedImages, Pool, in_order
from orchestrator.executors.executor import Executor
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


def pass_of(plan: ArmPlan, plans: Sequence[ArmPlan]) -> list[ArmPlan]:
    """The pass that gives `plan` its features. The key of its first features stands for it."""
    return next(own for own in passes(plans) if any(each.features.key == plan.features.key for each in own))


def run(plan: ArmPlan, sweep: Sweep) -> None:
    shared = pass_of(plan, sweep.plans)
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
            users = (plan for plan in sweep.plans if plan.features in sets)
            _fill(shared[0], sets, sweep, gpu=any(plan.resources.gpus for plan in users))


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
    shards = plan.data.all_shards
    if not (needed := _lacking(shards, sets, sweep)):
        return
    for model in plan.image_models:
        _download(model, sweep)
    if "features" in sweep.redo and (found := _found_folder(plan)) and sweep.is_first_to_need(found.name):
        found.delete()
    sweep.executor.start()
    work = in_order(needed)
    embed = EmbedImages(
        work, "cuda" if gpu and any(each.name not in NO_MODEL for each in plan.image_models) else "cpu"
    )
    finished = [shard for shard in shards if shard not in needed]

    def images_done() -> int:
        return sum(shard.rows for shard in finished)

    with sweep.monitor.tracking(f"images, {plan.pass_title}", sum(s.rows for s in shards), images_done):
        for item in sweep.executor.map("features", embed, len(work), _pool(plan, embed, sweep.executor)):
            finished.append(work[item][0])
            sweep.between_items()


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
    return {shard: own for shard, own in needed.items() if own}


def _pool(plan: ArmPlan, embed: EmbedImages, executor: Executor) -> Pool:
    if embed.device == "cpu":
        return Pool(executor.cpus_without_gpus, threads=True)
    cpus, gpus = executor.capacity.cpus, executor.capacity.gpus
    # One CPU cannot decode images as fast as a GPU takes them.
    decoders = (
        None if plan.features.objects else embed.decoders(cpus - gpus, Preprocessing(**plan.preprocessing))
    )
    return Pool(min(gpus, cpus), gpus=1, decoders=decoders)
