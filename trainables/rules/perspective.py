"""On a floor, an object looks larger the lower it stands in the image."""

import numpy as np

_SLOPES = np.linspace(0, 2, 41)
_BANDWIDTH = 0.05
_LEAST_OBJECTS = 20


def size_trend(sizes: np.ndarray, downs: np.ndarray) -> float:
    """The slope of log size with height that leaves the sizes most tightly bunched, whatever the bunches are."""
    if len(sizes) < _LEAST_OBJECTS:
        return 0.0
    gaps, drops = sizes[:, None] - sizes, downs[:, None] - downs
    bunching = [np.exp(-0.5 * ((gaps - slope * drops) / _BANDWIDTH) ** 2).sum() for slope in _SLOPES]
    return float(_SLOPES[np.argmax(bunching)])
