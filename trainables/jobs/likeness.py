"""Names for discovered concepts, after the true concept that each is most like on validation data."""

from collections.abc import Sequence

import numpy as np

_WEAKEST = 0.3


def concept_likeness(logits: np.ndarray, truth: np.ndarray, names: Sequence[str]) -> list[str]:
    """From logits [n, C] and true concepts [n, T], a phrase for each concept; empty where none is like it."""

    def unit(columns: np.ndarray) -> np.ndarray:
        centred = columns - columns.mean(0, dtype=np.float64)
        return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)

    if not len(names):
        return [""] * logits.shape[1]
    phrases = []
    for row in unit(logits).T @ unit(truth):
        best = int(np.abs(row).argmax())
        phrase = f"{'like' if row[best] > 0 else 'unlike'} {names[best]}, r = {row[best]:.2f}"
        phrases.append(phrase if abs(row[best]) >= _WEAKEST else "")
    return phrases
