"""The everyday name of a colour concept."""

import math

import numpy as np

_HUES = {
    "red": 15,
    "orange": 42,
    "yellow": 72,
    "green": 160,
    "cyan": 200,
    "blue": 258,
    "purple": 288,
    "magenta": 335,
}
"""Each name, with the hue in degrees at which it ends. Red starts again after the last."""


def colour_name(centre: np.ndarray) -> str:
    """For a point of the view `colour`."""
    across, up, saturation, value = centre[0], centre[1], centre[2] / 0.3, centre[3] / 0.3
    if value < 0.15:
        return "black"
    if saturation < 0.12:
        return "white" if value > 0.85 else "grey"
    hue = math.degrees(math.atan2(up, across)) % 360
    name = next((name for name, end in _HUES.items() if hue < end), "red")
    if name == "orange" and value < 0.7:
        return "brown"
    if name == "magenta" and value < 0.65:
        return "purple"
    return "pink" if name in ("red", "magenta") and saturation < 0.45 and value > 0.8 else name
