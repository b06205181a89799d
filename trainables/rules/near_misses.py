"""Choosing a class for a scene that no rule accepts: the one whose rule it misses by unusually little."""

from collections.abc import Sequence

import numpy as np

from trainables.rules.grammar.construct import Truth
from trainables.rules.grammar.statements import Statement
from trainables.rules.scenes import Scenes

_SMOOTHING = 0.02


def nearness(scenes: Scenes, rules: Sequence[Statement], sizes: Sequence[int]) -> np.ndarray:
    """[rules, n] The ways to satisfy each rule by giving one object another concept.

    `sizes` are the views' numbers of concepts. A way counts one over that, as a concept drawn at random would.
    """
    found, (every_slot, every_row) = np.zeros((len(rules), len(scenes))), np.nonzero(scenes.present)
    for start in range(0, len(every_row), scenes.room):
        slots, rows = every_slot[start : start + scenes.room], every_row[start : start + scenes.room]
        for view, concept in ((view, concept) for view, size in enumerate(sizes) for concept in range(size)):
            changed = scenes.subset(rows)
            changed.concepts[view, slots, np.arange(len(rows))] = concept
            truth = Truth(changed, {})
            for total, rule in zip(found, rules, strict=True):
                np.add.at(total, rows, truth.of(rule) / sizes[view])
    return found


def near_miss_logits(near: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """[rules, n] Below any accepting rule's. `usual` [rules] is the mean `nearness` of other classes' scenes."""
    return -1 - np.log1p((usual[:, None] + _SMOOTHING) / (near + _SMOOTHING))
