"""The faults that built-in methods and finders had in earlier releases."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from orchestrator.experiment.dotted import flatten
from orchestrator.run_folder.layout import Entry

if TYPE_CHECKING:
    from orchestrator.plan.arm import ArmPlan


class _OldDefault(NamedTuple):
    key: str
    value: Any
    """Also what the method did before it had the key."""
    fault: str


_HARMFUL = "true concepts could lower its accuracy"
_UNLIKE = "its default was not its authors' form"
_REPLACED = _OldDefault("interventions", "replaced", _HARMFUL)
_OLD_DEFAULTS = {
    "cbm": [_REPLACED, _OldDefault("loss.corrected", 0, _HARMFUL)],
    "label-free-cbm": [_REPLACED],
    "grounded": [_REPLACED],
    "labo": [_REPLACED, _OldDefault("similarity", "cosine", _UNLIKE)],
    "mc2": [
        _OldDefault("interventions", "calibrated", _HARMFUL),
        _OldDefault("probe.corrected", True, _HARMFUL),
    ],
    "concil": [_OldDefault("unit_features", True, _UNLIKE)],
    "fecam": [_OldDefault("unit_length", "means", _UNLIKE), _OldDefault("off_diagonal", 1, _UNLIKE)],
}
_WITH_LABELS_BY_IMAGE = {
    **dict.fromkeys(("concil", "grounded"), "it filled any unknown concept label with the mean of its class"),
    **dict.fromkeys(
        ("cbm", "mc2"), "it did not learn from an image whose known concept labels were all alike"
    ),
    "mc2-plus": _HARMFUL,
}


def method_faults(entry: Entry, plan: "ArmPlan | None") -> list[str]:
    """A value is no fault if the arm asked for it, or asks for it now."""
    spec, faults = entry["spec"], []
    for old in _in_force(entry):
        was_chosen = old.key in flatten(spec["fixed"]) or old.key in entry["space"]
        if not (was_chosen or (plan and plan.arm.defaults.get(old.key) == old.value)):
            faults.append(old.fault)
    has_own_labels = spec["data"].get("image_concepts") or spec["data"].get("columns", {}).get("concepts")
    if has_own_labels and spec["method"] in _WITH_LABELS_BY_IMAGE:
        faults.append(_WITH_LABELS_BY_IMAGE[spec["method"]])
    return list(dict.fromkeys([*faults, *_of_objects(entry, plan)]))


def _of_objects(entry: Entry, plan: "ArmPlan | None") -> Iterator[str]:
    if not (objects := entry["spec"].get("objects")):
        return
    if any("which count as empty" in note for note in entry["notes"]):
        yield "the images that its finder refused were learned and scored as if they were empty"
    if objects.get("prompts"):
        yield "its detector found an object in every image, even where there was none"
    if plan and entry["spec"]["method"] == "objects-rules" and not plan.data.description.is_square:
        yield "its rules took every image for a square, in its halves and its centre"


def spell_out_old_defaults(entry: Entry) -> None:
    """A key that an entry lacks would otherwise count as being at today's default."""
    entry["identity"].update({f"fixed.{old.key}": old.value for old in _in_force(entry)})


def _in_force(entry: Entry) -> Iterator[_OldDefault]:
    for old in _OLD_DEFAULTS.get(entry["spec"]["method"], ()):
        if entry["identity"].get(f"fixed.{old.key}", old.value) == old.value:
            yield old
