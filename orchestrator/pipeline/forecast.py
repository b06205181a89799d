"""What a sweep has left to do and the disk it needs, for `--dry-run` and for refusing one that cannot fit."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from rich.filesize import decimal

from datagen.common.errors import UserError
from datagen.features.backbones.hub import ModelRef
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.pipeline import expected_seconds
from orchestrator.pipeline.run_size import REPORT_BYTES, final_run_bytes
from orchestrator.pipeline.stages.context import Sweep
from orchestrator.pipeline.stages.data import data_sets, extractions
from orchestrator.pipeline.stages.features import passes, text_sets
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.counting import data_card
from orchestrator.plan.data_set import DataSet
from orchestrator.plan.model_size import ModelSize, model_size
from orchestrator.plan.searches import searches_of
from orchestrator.plan.vocabulary import Extraction, TextSet
from orchestrator.run_folder.data_card import card_rows


@dataclass
class Forecast:
    out: Folder
    cache: Folder
    lines: list[str] = field(default_factory=list)
    disk: Counter[Folder] = field(default_factory=Counter)
    """The bytes still to be written, by folder."""
    seconds: dict[tuple[str, str], float] = field(default_factory=dict)
    """The work that is left, as `expected_seconds.cheapest_first` takes it."""
    downloads: list[ModelRef] = field(default_factory=list)

    def add(self, stage: str, text: str) -> None:
        self.lines.append(f"{stage:<9} {text}")

    def download(self, model: ModelRef) -> float:
        """Note that `model` is needed, and return the seconds that fetching it adds."""
        if model.cached or model in self.downloads:
            return 0.0
        self.downloads.append(model)
        return expected_seconds.DOWNLOADING_A_BYTE * (model.download_bytes or 0)

    def text(self) -> str:
        needs = [
            f"{'disk':<9} about {decimal(size)} in {folder}"
            + ("" if (free := folder.free_bytes()) is None else f" ({decimal(free)} free)")
            for folder, size in self.disk.items()
        ]
        return "\n".join([*self.lines, *needs])

    def check_disk(self, flags: dict[Folder, str]) -> None:
        for folder, flag in flags.items():
            if (free := folder.free_bytes()) is None:
                continue
            needed = sum(size for other, size in self.disk.items() if _device(other) == _device(folder))
            if self.disk[folder] and needed > free:
                raise UserError(
                    f"This sweep needs about {decimal(needed)} on the disk of {folder}, which has {decimal(free)} "
                    f"free. Free some space, give {flag} a folder on a larger disk, or run fewer arms with --arm."
                )


def forecast(sweep: Sweep, out: Folder, cache: Folder, stages: Sequence[str]) -> Forecast:
    result, plans = Forecast(out, cache, disk=Counter({cache: 0, out: 0})), sweep.plans
    for data in data_sets(plans):
        _add_data(result, data, "data" in sweep.redo)
    for extraction in extractions(plans):
        _add_concepts(result, extraction, "data" in sweep.redo)
    if "features" in stages:
        for shared in passes(plans):
            _add_images(result, shared, "features" in sweep.redo)
        for text in text_sets(plans):
            _add_names(result, text, "features" in sweep.redo)
    for model in result.downloads:
        weight = decimal(model.download_bytes) if model.download_bytes else "size unknown"
        result.add("download", f"{model.name} ({weight})")
    sizes = {plan.arm.name: functools.cache(functools.partial(model_size, plan)) for plan in plans}
    for stage, add in (("search", _add_search), ("final", _add_final)):
        if stage in stages:
            for plan in plans:
                add(result, plan, sweep, sizes[plan.arm.name])
    return result


def _add_data(result: Forecast, data: DataSet, redo: bool) -> None:
    description, groups, unit = data.description, len(data.description.groups), data.scenario.groups
    lacking = data.groups if redo else data.missing_groups()
    missing = sum(group < groups for group in lacking)
    result.add("data", f"{description.images:,} images in {groups} {unit}: {_left(missing, groups, unit)}")
    result.disk[result.cache] += description.images * description.image_bytes * missing // groups
    result.seconds["data", data.stored.key] = (
        expected_seconds.STORING_AN_IMAGE * description.images * missing / groups
    )
    if groups in lacking:
        result.add("data", "fresh scenes, to compare rules on: to do")


def _add_concepts(result: Forecast, extraction: Extraction, redo: bool) -> None:
    if not redo and extraction.stored():
        result.add("data", "concepts: stored")
        return
    questions = extraction.unanswered()
    result.add("data", f"concepts: {questions} questions to ask")
    fetching = sum(map(result.download, extraction.downloads))
    result.seconds["data", extraction.key] = fetching + expected_seconds.ASKING_A_QUESTION * questions


def _add_images(result: Forecast, shared: Sequence[ArmPlan], redo: bool) -> None:
    first, images, most = shared[0], shared[0].data.description.images, 0
    if first.features.sample:
        images = min(images, first.features.sample * len(first.data.description.groups))
    is_stored = not redo and not first.data.stored.missing_groups(len(first.data.description.groups))
    for plan in shared:
        missing = images
        if is_stored:
            missing = sum(shard.rows for shard in plan.features.missing(_stored_shards(plan.data)))
        row = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in plan.shapes.values())
        result.disk[result.cache] += missing * row * (1 + plan.features.backbone.views)
        most = max(most, missing)
    result.add(
        "features", f"{first.pass_title} in {first.features.precision}: {_left(most, images, 'images')}"
    )
    if most:
        seconds = sum(map(result.download, first.image_models)) + expected_seconds.embedding(first, most)
        result.seconds["features", first.features.key] = seconds


def _add_names(result: Forecast, text: TextSet, redo: bool) -> None:
    if not redo and Result(text.folder).is_complete():
        result.add("features", f"{text.model.name}: stored")
        return
    result.add("features", f"{text.model.name}: class and concept names to do")
    result.seconds["features", text.key] = result.download(text.model) + expected_seconds.EMBEDDING_NAMES


def _add_search(result: Forecast, plan: ArmPlan, sweep: Sweep, size: Callable[[], ModelSize]) -> None:
    if plan.arm.winner:
        return result.add("search", f"{plan.arm.name}: none, as it takes what {plan.arm.winner} chooses")
    folder = sweep.arms[plan.arm.name]
    search = folder.read_search()
    stored = search.searches if search.key == folder.key else []
    total = plan.trials * len(searches_of(plan, plan.final_runs, plan.trials))
    trials = max(0, total - sum(min(len(each.trials), plan.trials) for each in stored))
    tasks = "1 task" if plan.search_tasks == 1 else f"{plan.search_tasks} tasks"
    text = f"{plan.arm.sampler} on {tasks}: {_left(trials, total, 'trials')}"
    result.add("search", f"{plan.arm.name}, {text}")
    if trials:
        runs = trials * plan.arm.spec.search.seeds
        result.seconds["search", plan.arm.name] = runs * expected_seconds.one_run(
            plan, plan.search_tasks, size().state
        )


def _add_final(result: Forecast, plan: ArmPlan, sweep: Sweep, size: Callable[[], ModelSize]) -> None:
    folder = sweep.arms[plan.arm.name]
    final, seeds = folder.read_final(), plan.final_runs
    kept = final.seeds if final and final.search == folder.key else []
    left = max(0, seeds - sum(Result(folder.seeds / name).is_complete() for name in kept))
    unit = "runs over its folds" if plan.arm.spec.data.folds else "seeds"
    result.add("final", f"{plan.arm.name}, {len(plan.tasks)} tasks: {_left(left, seeds, unit)}")
    if left:
        result.disk[result.out] += left * final_run_bytes(plan, size(), sweep.scored_on) + REPORT_BYTES
        result.seconds["final", plan.arm.name] = left * expected_seconds.one_run(
            plan, len(plan.tasks), size().state
        )


def what_was_read(plans: Sequence[ArmPlan]) -> str:
    """A card for each data set."""
    cards = (
        [data_card(plan).shown() for plan in plans if plan.data.key == data.key] for data in data_sets(plans)
    )
    return "".join(
        "".join(f"{heading:<9} {text}\n" for heading, text in card_rows(data_cards)) + "\n"
        for data_cards in cards
    )


def _stored_shards(data: DataSet) -> list[Shard]:
    """Without the fresh scenes, which are few."""
    return [shard for group in range(len(data.description.groups)) for shard in data.stored.shards(group)]


def _left(missing: int, total: int, unit: str) -> str:
    if not missing:
        return "stored"
    return f"{missing:,} {unit} to do" + (f", {total - missing:,} stored" if missing < total else "")


def _device(folder: Folder) -> int | None:
    paths = (folder.local_path, *folder.local_path.parents) if folder.is_local else ()
    return next((path.stat().st_dev for path in paths if path.exists()), None)
