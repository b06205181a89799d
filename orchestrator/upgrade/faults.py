"""Why an arm that an earlier release computed is wrong today. Each reason continues "It is outdated, because"."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from datagen.common.records import Config
from orchestrator.experiment.best_config import best_of
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.run_json import FORMAT, ArmRecord
from orchestrator.run_folder.search_json import SearchRecord
from orchestrator.upgrade.method_faults import method_faults, old_defaults_of
from orchestrator.upgrade.model_cards import stored_card

if TYPE_CHECKING:  # They import torch, which a report does not need.
    from orchestrator.plan.arm import ArmPlan

_CROPPED = "its backbone saw only the central square of an image that is not square"
_COPIES = "it was scored on copies of its training images"
_GROUPS = "it was scored on images from the groups, such as patients, that it trained on"
_BENCHMARKS = ("cifar100", "cub200", "imagenet100", "clevr-hans", "kandy")


def faults_of(arm: ArmRecord, folder: ArmFolder, plan: "ArmPlan | None" = None) -> list[str]:
    """A sweep has the arm's `plan`, and so its data. A report goes by the run folder alone."""
    if arm.format == FORMAT:
        return []
    of_data = _in_the_data(arm, folder, plan) if plan else _in_the_record(arm)
    return [*of_data, *_of_the_search(arm, folder.read_search(), plan), *method_faults(arm, plan)]


def in_words(name: str, faults: list[str]) -> str:
    return f"{name} is outdated, because {', and because '.join(faults)}."


def todays_identity(arm: ArmRecord, plan: "ArmPlan") -> Config:
    """That of an arm without faults, for comparing with `plan`. Two new defaults change none of its results."""
    if arm.format == FORMAT:
        return arm.identity
    identity = {**arm.identity, **old_defaults_of(arm), "backbone.crop": plan.identity["backbone.crop"]}
    if not arm.space and arm.spec.search.tasks == plan.arm.spec.search.tasks:
        identity["search.tasks"] = plan.identity["search.tasks"]
    if not _has_comparable_data(arm):
        identity["data.content"] = plan.data.key  # Its code is not known either, so it runs again.
    return identity


def _has_comparable_data(arm: ArmRecord) -> bool:
    """Format 1 keyed KANDY's scenes and a user's source by the text of our code."""
    return arm.format > 1 or arm.spec.data.source in ("folder", "cifar100", "cub200", "imagenet100")


def _in_the_record(arm: ArmRecord) -> Iterator[str]:
    spec, flaws = arm.spec, arm.card.flaws if arm.card else []
    if any(" test images share a value such as " in flaw.text for flaw in flaws):
        yield _GROUPS
    if spec.data.source not in _BENCHMARKS and any(flaw.kind == "copies_across_splits" for flaw in flaws):
        yield _COPIES
    is_square = spec.data.source == "cifar100" or (arm.true_concepts and arm.kind == "binary")
    if not (is_square or spec.objects or spec.backbone.processor):
        yield f"{_CROPPED} (if all are square, the next sweep takes this back)"


def _in_the_data(arm: ArmRecord, folder: ArmFolder, plan: "ArmPlan") -> Iterator[str]:
    description = plan.data.description
    if _has_comparable_data(arm) and arm.identity["data.content"] != plan.data.key:
        if description.greys:
            yield "its images have greys of more than 8 bits, which now share one scale"
        if plan.data.census().ties:
            yield "its splits did not keep each group, such as a patient, and each image's near copies together"
    elif plan.copies.left_out:
        yield _COPIES
    if description.experiences or (plan.arm.spec.data.order == "pycil" and description.field_order):
        yield from _of_the_order(arm, plan)
    if plan.concepts and plan.concepts.was_misread and arm.identity.get("concepts") != plan.concepts.key:
        yield "a language model's reasoning was taken for concepts"
    if plan.features.squashes and not _squashed_its_images(arm, folder):
        yield _CROPPED


def _of_the_order(arm: ArmRecord, plan: "ArmPlan") -> Iterator[str]:
    keys = [f"data.{key}" for key in ("order", "experiences", "first", "step")]
    is_asked_alike = all(arm.identity.get(key) == plan.identity[key] for key in keys)
    if is_asked_alike and arm.tasks != plan.describe().tasks:
        yield "its classes did not arrive as the data's own lists say, or as `order: pycil` has them elsewhere"


def _squashed_its_images(arm: ArmRecord, folder: ArmFolder) -> bool:
    """Only a model's own processor did, and the settings of some were misread."""
    cards = map(stored_card, folder.models().values())
    return arm.spec.backbone.processor and all(card.preprocessing.squashed for card in cards)


def _of_the_search(arm: ArmRecord, search: SearchRecord, plan: "ArmPlan | None") -> Iterator[str]:
    spec, seen = arm.spec, arm.identity["search.tasks"]
    if spec.data.shots:
        yield "it was tuned and calibrated on more validation images than its `shots`"
    if not arm.space:
        return
    is_continual = spec.setting == "continual"
    if spec.data.folds or (is_continual and spec.data.as_json().get("reorder") and spec.seeds > 1):
        yield "one search chose for all its class orders or folds, and so saw what some of them learn late, or test"
    if is_continual and seen == 1 < len(arm.tasks) and not _was_told_its_tasks(arm, plan):
        yield "its search saw one task, on which nothing is forgotten"
    if arm.kind != "binary" and seen > 1 and not _has_equal_experiences(arm, seen):
        yield "its search weighed a small experience like a large one"
    if _broke_a_tie_otherwise(arm, search):
        yield "its search broke a tie by leaving the defaults further than it had to"


def _was_told_its_tasks(arm: ArmRecord, plan: "ArmPlan | None") -> bool:
    return bool(arm.spec.search.tasks or (plan and plan.arm.spec.search.tasks))


def _has_equal_experiences(arm: ArmRecord, seen: int) -> bool:
    val = arm.card.splits.get("val") if arm.card else None
    return len(set(map(len, arm.tasks[:seen]))) == 1 and (not val or val.least == val.most)


def _broke_a_tie_otherwise(arm: ArmRecord, search: SearchRecord) -> bool:
    completed = [(each.config, each.val_accuracy) for each in search.trials if each.val_accuracy is not None]
    defaults = {key.removeprefix("fixed."): value for key, value in arm.identity.items()}
    return bool(completed) and completed[best_of(completed, defaults)][0] != search.best_config
