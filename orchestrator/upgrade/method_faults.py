"""The faults that built-in methods and finders had in earlier releases."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from datagen.common.records import Config
from orchestrator.experiment.dotted import flatten
from orchestrator.run_folder.run_json import ArmRecord
from orchestrator.upgrade.old_defaults import HARMFUL, OLD_DEFAULTS, OldDefault

if TYPE_CHECKING:
    from orchestrator.plan.arm import ArmPlan


_WITH_LABELS_BY_IMAGE = {
    **dict.fromkeys(("concil", "grounded"), "it filled any unknown concept label with the mean of its class"),
    **dict.fromkeys(
        ("cbm", "mc2"), "it did not learn from an image whose known concept labels were all alike"
    ),
    "mc2-plus": HARMFUL,
}


def method_faults(arm: ArmRecord, plan: "ArmPlan | None") -> list[str]:
    """A value is no fault if the arm asked for it, or asks for it now."""
    spec, data, faults = arm.spec, arm.spec.data.as_json(), []
    for old in _in_force(arm):
        was_chosen = old.key in flatten(spec.fixed) or old.key in arm.space
        if not (was_chosen or (plan and plan.arm.defaults.get(old.key) == old.value)):
            faults.append(old.fault)
    has_own_labels = data.get("image_concepts") or data.get("columns", {}).get("concepts")
    if has_own_labels and spec.method in _WITH_LABELS_BY_IMAGE:
        faults.append(_WITH_LABELS_BY_IMAGE[spec.method])
    return list(dict.fromkeys([*faults, *_of_objects(arm, plan)]))


def _of_objects(arm: ArmRecord, plan: "ArmPlan | None") -> Iterator[str]:
    if not arm.spec.objects:
        return
    if any("which count as empty" in note for note in arm.notes):
        yield "the images that its finder refused were learned and scored as if they were empty"
    if arm.spec.objects.get("prompts"):
        yield "its detector found an object in every image, even where there was none"
    if plan and arm.spec.method == "objects-rules" and not plan.data.description.is_square:
        yield "its rules took every image for a square, in its halves and its centre"


def old_defaults_of(arm: ArmRecord) -> Config:
    """For its identity. A key that it lacks would otherwise count as being at today's default."""
    return {f"fixed.{old.key}": old.value for old in _in_force(arm)}


def _in_force(arm: ArmRecord) -> Iterator[OldDefault]:
    for old in OLD_DEFAULTS.get(arm.spec.method, ()):
        if arm.identity.get(f"fixed.{old.key}", old.value) == old.value:
            yield old
