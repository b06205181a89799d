"""Keys that built-in methods have gained or changed, with the values that give the earlier behaviour."""

from typing import Any, NamedTuple


class OldDefault(NamedTuple):
    key: str
    value: Any
    """Also what the method did before it had the key."""
    fault: str
    """Why a run with it is outdated."""


HARMFUL = "true concepts could lower its accuracy"
_UNLIKE = "its default was not its authors' form"
_REPLACED = OldDefault("interventions", "replaced", HARMFUL)
OLD_DEFAULTS = {
    "cbm": [_REPLACED, OldDefault("loss.corrected", 0, HARMFUL)],
    "label-free-cbm": [_REPLACED],
    "grounded": [_REPLACED],
    "labo": [_REPLACED, OldDefault("similarity", "cosine", _UNLIKE)],
    "mc2": [OldDefault("interventions", "calibrated", HARMFUL), OldDefault("probe.corrected", True, HARMFUL)],
    "concil": [OldDefault("unit_features", True, _UNLIKE)],
    "fecam": [OldDefault("unit_length", "means", _UNLIKE), OldDefault("off_diagonal", 1, _UNLIKE)],
}
