"""The choice among finished trials."""

from collections.abc import Mapping, Sequence
from typing import Any

Config = Mapping[str, Any]
_ROUNDING = 1e-12


def best_of(trials: Sequence[tuple[Config, float]], defaults: Config) -> int:
    """The position of the highest score.

    A tie is no reason to leave the defaults, so it goes to the config nearest to them, and then to the earliest.
    """
    highest = max(score for _, score in trials)
    tied = [at for at, (_, score) in enumerate(trials) if score >= highest - _ROUNDING]
    return min(
        tied, key=lambda at: sum(_gap(value, defaults.get(key)) for key, value in trials[at][0].items())
    )


def _gap(value: Any, default: Any) -> float:
    """From 0 for the default to 1. Numbers go by their ratio."""
    if value == default:
        return 0
    are_numbers = all(type(each) in (int, float) for each in (value, default))
    return abs(value - default) / (abs(value) + abs(default)) if are_numbers else 1
