"""Keys that built-in methods have gained, and the values that give the behaviour from before each existed."""

from collections.abc import Mapping
from typing import Any

_BEFORE: dict[str, dict[str, Any]] = {
    "labo": {"similarity": "cosine"},
    "concil": {"unit_features": True},
    "fecam": {"unit_length": "means"},
}
"""Only keys whose default gives another behaviour are listed."""


def with_added_keys(method: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """The config of a model that an earlier release saved. Its card has every key that there was then."""
    return {**_BEFORE.get(method, {}), **config}
