"""A relation of your own. Each object has `x`, `y`, `left`, `top`, `right`, `bottom` and `area`."""

from typing import Any


def diagonal_to(a: Any, b: Any) -> bool:
    return abs(abs(a.x - b.x) - abs(a.y - b.y)) <= 15
