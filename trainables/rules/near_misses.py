"""Choosing a class for a scene that no rule accepts: by the rules' rivals, and then by near misses."""

from collections.abc import Sequence

import numpy as np

from trainables.rules.grammar.construct import Truth, from_json
from trainables.rules.grammar.statements import Statement
from trainables.rules.knowledge import TaskRule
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


def second_choices(
    logits: np.ndarray, scenes: Scenes, rules: Sequence[TaskRule], sizes: Sequence[int]
) -> np.ndarray:
    """New `logits` [n, outputs], all below 0, for scenes that every rule refuses. Only classes' change.

    A class ranks by how unusually near a scene comes to its rule. Above those rank all whose rival accepts it.
    """
    if not (rules := [rule for rule in rules if rule.usual_nearness is not None]):
        return logits
    ranked, truth = logits.copy(), Truth(scenes, {})
    for rule, near in zip(rules, nearness(scenes, [rule.statement for rule in rules], sizes), strict=True):
        ratio = (near + _SMOOTHING) / ((rule.usual_nearness or 0) + _SMOOTHING)
        is_vouched_for = np.any([truth.of(from_json(rival.rule)) for rival in rule.rivals], axis=0)
        ranked[:, rule.task] = np.where(is_vouched_for, -1 / (1 + ratio), -1 - np.log1p(1 / ratio))
    return ranked
