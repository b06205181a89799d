"""What a sweep has left to do and the disk it needs, for `--dry-run` and for refusing one that cannot fit."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from rich.filesize import decimal

from datagen.errors import UserError
from datagen.features.backbones.hub import ModelRef
from datagen.storage.data_set import Shard
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.card import card_rows, data_card
from orchestrator.plan.data_set import DataSet
from orchestrator.plan.model_size import model_bytes
from orchestrator.run_folder.layout import STAGES
from orchestrator.stages.context import Sweep
from orchestrator.stages.data import data_sets, extractions
from orchestrator.stages.features import passes, text_sets

# A final run keeps its model, and two checkpoints of the model and Adam's two moments.
_COPIES_OF_A_MODEL = 7


@dataclass
class Forecast:
    lines: list[str] = field(default_factory=list)
    disk: Counter[Folder] = field(default_factory=Counter)
    """The bytes still to be written, by folder."""

    def add(self, stage: str, text: str) -> None:
        self.lines.append(f"{stage:<9} {text}")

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


def forecast(sweep: Sweep, out: Folder, cache: Folder, until: str) -> Forecast:
    result, plans, redo = Forecast(disk=Counter({cache: 0, out: 0})), sweep.plans, sweep.redo
    stages = STAGES[: STAGES.index(until) + 1]
    stored = set()
    downloads: list[ModelRef] = []
    for data in data_sets(plans):
        description, groups = data.description, len(data.description.groups)
        lacking = data.groups if "data" in redo else data.missing_groups()
        missing = sum(group < groups for group in lacking)
        unit = data.scenario.groups
        result.add(
            "data", f"{description.images:,} images in {groups} {unit}: {_left(missing, groups, unit)}"
        )
        result.disk[cache] += description.images * description.image_bytes * missing // groups
        if groups in lacking:
            result.add("data", "fresh scenes, to compare rules on: to do")
        if not missing:
            stored.add(data.stored.key)
    for extraction in extractions(plans):
        stored_lists = "data" not in redo and extraction.stored()
        state = "stored" if stored_lists else f"{extraction.unanswered()} questions to ask"
        result.add("data", f"concepts: {state}")
        downloads += [] if stored_lists else extraction.downloads
    for group in passes(plans) if "features" in stages else []:
        first, images, most = group[0], group[0].data.description.images, 0
        for plan in group:
            missing = images
            if plan.data.stored.key in stored and "features" not in redo:
                missing = sum(shard.rows for shard in plan.features.missing(_stored_shards(plan.data)))
            row = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in plan.shapes.values())
            result.disk[cache] += missing * row * (1 + plan.features.backbone.views)
            most = max(most, missing)
        state = _left(most, images, "images")
        result.add("features", f"{first.model.name} in {first.features.precision}: {state}")
        downloads += [first.model] if most else []
    for text_set in text_sets(plans) if "features" in stages else []:
        embedded = "features" not in redo and Result(text_set.folder).is_complete()
        state = "stored" if embedded else "class and concept names to do"
        result.add("features", f"{text_set.model.name}: {state}")
        downloads += [] if embedded else [text_set.model]
    for model in dict.fromkeys(model for model in downloads if not model.cached):
        weight = decimal(model.download_bytes) if model.download_bytes else "size unknown"
        result.add("download", f"{model.name} ({weight})")
    finals = []
    for plan in plans if "search" in stages else []:
        folder, seeds = sweep.arms[plan.arm.name], plan.arm.spec.seeds
        search, final = folder.read_search(), folder.read_final()
        tried = len(search["trials"]) if search.get("key") == folder.key else 0
        trials = max(0, plan.trials - tried)
        text = f"{plan.arm.sampler} on {plan.search_tasks} tasks: {_left(trials, plan.trials, 'trials')}"
        result.add("search", f"{plan.arm.name}, {text}")
        size = functools.cache(functools.partial(model_bytes, plan))
        if trials:
            size()
        if "final" in stages:
            kept = final.get("seeds", []) if final.get("search") == folder.key else []
            left = max(0, seeds - sum(Result(folder.seeds / name).is_complete() for name in kept))
            finals.append(f"{plan.arm.name}, {len(plan.tasks)} tasks: {_left(left, seeds, 'seeds')}")
            result.disk[out] += left and left * _COPIES_OF_A_MODEL * size()
    for text in finals:
        result.add("final", text)
    return result


def what_was_read(plans: Sequence[ArmPlan]) -> str:
    """A card for each data set."""
    cards = ([data_card(plan) for plan in plans if plan.data.key == data.key] for data in data_sets(plans))
    return "".join(
        "".join(f"{heading:<9} {text}\n" for heading, text in card_rows(own)) + "\n" for own in cards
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
