"""Keys that built-in methods have gained, and the values that give the behaviour from before each existed."""

from collections.abc import Mapping
from typing import Any

_BEFORE: dict[str, dict[str, Any]] = {
    "cbm": {"interventions": "replaced", "loss": {"corrected": 0}},
    "mc2": {"probe": {"corrected": True}},
    "label-free-cbm": {"interventions": "replaced"},
    "labo": {"interventions": "replaced", "similarity": "cosine"},
    "grounded": {"interventions": "replaced"},
    "concil": {"unit_features": True},
    "fecam": {"unit_length": "means"},
}
"""Only keys whose default gives another behaviour are listed."""


def with_added_keys(method: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """The config of a model that an earlier release saved. Its card has every key that there was then."""
    return _laid_over(_BEFORE.get(method, {}), config)


def _laid_over(before: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**before, **stored}
    for key, group in before.items():
        if isinstance(group, Mapping) and isinstance(merged[key], Mapping):
            merged[key] = _laid_over(group, merged[key])
    return merged
