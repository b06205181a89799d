"""Why an arm that an earlier release computed is wrong today. Each reason continues "It is outdated, because"."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from orchestrator.run_folder.layout import ArmFolder, Entry
from orchestrator.run_folder.migrations import INHERITED
from orchestrator.search.choosing import best_of
from orchestrator.upgrade.method_faults import method_faults, spell_out_old_defaults

if TYPE_CHECKING:  # They import torch, which a report does not need.
    from orchestrator.plan.arm import ArmPlan

_CROPPED = "its backbone saw only the central square of an image that is not square"
_COPIES = "it was scored on copies of its training images"
_GROUPS = "it was scored on images from the groups, such as patients, that it trained on"
_BENCHMARKS = ("cifar100", "cub200", "imagenet100", "clevr-hans", "kandy")


def faults_of(entry: Entry, folder: ArmFolder, plan: "ArmPlan | None" = None) -> list[str]:
    """A sweep has the arm's `plan`, and so its data. A report goes by the run folder alone."""
    if not entry.get(INHERITED):
        return []
    of_data = _in_the_data(entry, folder, plan) if plan else _in_the_record(entry)
    return [*of_data, *_of_the_search(entry, folder.read_search(), plan), *method_faults(entry, plan)]


def in_words(name: str, faults: list[str]) -> str:
    return f"{name} is outdated, because {', and because '.join(faults)}."


def adopt(entry: Entry, plan: "ArmPlan") -> None:
    """Make an inherited arm without faults one of today's. Two new defaults then change none of its results."""
    if entry.pop(INHERITED, False):
        spell_out_old_defaults(entry)
        entry["identity"]["backbone.crop"] = plan.identity["backbone.crop"]
        if not entry["space"] and entry["spec"]["search"]["tasks"] == plan.arm.spec.search.tasks:
            entry["identity"]["search.tasks"] = plan.identity["search.tasks"]


def with_its_framing(entry: Entry) -> dict[str, Any]:
    """The arm's `spec`, with the cropping that its features had."""
    backbone = entry["spec"]["backbone"]
    return {**entry["spec"], "backbone": {"crop": not backbone.get("processor"), **backbone}}


def _in_the_record(entry: Entry) -> Iterator[str]:
    """Earlier releases wrote the flaws of their data as sentences."""
    spec, flaws = entry["spec"], (entry.get("card") or {}).get("flaws", ())
    if any(" test images share a value such as " in flaw for flaw in flaws):
        yield _GROUPS
    is_benchmark = spec["data"]["source"] in _BENCHMARKS
    if not is_benchmark and any(flaw.startswith("Images with a copy in another split") for flaw in flaws):
        yield _COPIES
    is_square = spec["data"]["source"] == "cifar100" or (entry["true_concepts"] and entry["kind"] == "binary")
    if not (is_square or spec.get("objects") or spec["backbone"].get("processor")):
        yield f"{_CROPPED} (if all are square, the next sweep takes this back)"


def _in_the_data(entry: Entry, folder: ArmFolder, plan: "ArmPlan") -> Iterator[str]:
    if entry["identity"]["data.content"] not in (plan.data.key, plan.data.format1.key):
        if plan.data.description.greys:
            yield "its images have greys of more than 8 bits, which now share one scale"
        if plan.data.census().ties:
            yield "its splits did not keep each group, such as a patient, and each image's near copies together"
    elif plan.copies.left_out:
        yield _COPIES
    if plan.data.description.experiences or (
        plan.arm.spec.data.order == "pycil" and plan.data.description.field_order
    ):
        yield from _of_the_order(entry, plan)
    if plan.concepts and entry["identity"].get("concepts") != plan.concepts.key and _misread_answers(plan):
        yield "a language model's reasoning was taken for concepts"
    if plan.features.squashes and not _squashed_its_images(entry, folder):
        yield _CROPPED


def _of_the_order(entry: Entry, plan: "ArmPlan") -> Iterator[str]:
    keys = [f"data.{key}" for key in ("order", "experiences", "first", "step")]
    is_asked_alike = all(entry["identity"].get(key) == plan.identity[key] for key in keys)
    if is_asked_alike and entry["tasks"] != plan.describe()["tasks"]:
        yield "its classes did not arrive as the data's own lists say, or as `order: pycil` has them elsewhere"


def _misread_answers(plan: "ArmPlan") -> bool:
    from orchestrator.plan.vocabulary import Extraction

    origin = plan.concepts and plan.concepts.origin
    return isinstance(origin, Extraction) and origin.was_misread


def _squashed_its_images(entry: Entry, folder: ArmFolder) -> bool:
    """Only a model's own processor did, and the settings of some were misread."""
    from trainables.jobs.card import stored_card

    cards = map(stored_card, folder.models().values())
    return bool(entry["spec"]["backbone"].get("processor")) and all(
        own.preprocessing.squashed for own in cards
    )


def _of_the_search(entry: Entry, search: dict[str, Any], plan: "ArmPlan | None") -> Iterator[str]:
    data, seen = entry["spec"]["data"], entry["identity"]["search.tasks"]
    if data.get("shots"):
        yield "it was tuned and calibrated on more validation images than its `shots`"
    if not entry["space"]:
        return
    is_continual = entry["spec"]["setting"] == "continual"
    if data.get("folds") or (is_continual and data.get("reorder") and entry["spec"]["seeds"] > 1):
        yield "one search chose for all its class orders or folds, and so saw what some of them learn late, or test"
    if is_continual and seen == 1 < len(entry["tasks"]) and not _was_told_its_tasks(entry, plan):
        yield "its search saw one task, on which nothing is forgotten"
    if entry["kind"] != "binary" and seen > 1 and not _has_equal_experiences(entry, seen):
        yield "its search weighed a small experience like a large one"
    if _broke_a_tie_otherwise(entry, search):
        yield "its search broke a tie by leaving the defaults further than it had to"


def _was_told_its_tasks(entry: Entry, plan: "ArmPlan | None") -> bool:
    return bool(entry["spec"]["search"]["tasks"] or (plan and plan.arm.spec.search.tasks))


def _has_equal_experiences(entry: Entry, seen: int) -> bool:
    val = (entry.get("card") or {}).get("splits", {}).get("val", {})
    return len(set(map(len, entry["tasks"][:seen]))) == 1 and val.get("least") == val.get("most")


def _broke_a_tie_otherwise(entry: Entry, search: dict[str, Any]) -> bool:
    completed = [
        (own["config"], own["val_accuracy"])
        for own in search.get("trials", ())
        if own["status"] == "completed"
    ]
    defaults = {key.removeprefix("fixed."): value for key, value in entry["identity"].items()}
    return (
        bool(completed)
        and "metric" not in search
        and completed[best_of(completed, defaults)][0] != search["best_config"]
    )
