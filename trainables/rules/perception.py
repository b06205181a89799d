"""What the concepts say about some images' objects, and the scenes that follow from it."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from datagen.common.errors import UserError
from datagen.features.objects import rows
from trainables.rules.scenes import COUNTS, GIVEN, LAYOUTS, Scenes

SURE = 10.0


@dataclass(frozen=True)
class Perception:
    objects: np.ndarray
    """[slots, n, columns]"""
    frames: np.ndarray
    """[2, n] Each image's width and height."""
    margins: list[np.ndarray]
    """For each view, [slots, n, concepts]: by how many resolutions each concept is nearer than any other.

    An empty slot has minus infinity.
    """
    unknown: np.ndarray
    """[views, slots, n] Where an object is far from every concept."""
    born: list[list[int]]

    def corrected(self, concepts: np.ndarray) -> "Perception":
        """`concepts` [n, slots, views] has a number where a user gives an object its concept, and NaN elsewhere."""
        margins, unknown = [of_view.copy() for of_view in self.margins], self.unknown.copy()
        for row, slot, view in np.argwhere(~np.isnan(concepts)).tolist():
            margins[view][slot, row], unknown[view, slot, row] = -SURE, False
            margins[view][slot, row, int(concepts[row, slot, view])] = SURE
        return replace(self, margins=margins, unknown=unknown)

    def concept_logits(self) -> np.ndarray:
        """[n, concepts] The given ones, and then whether some object has each discovered one."""
        scenes = self.scenes()
        layouts = [np.where(scenes.layouts[name], SURE, -SURE) for name in LAYOUTS]
        counts = [SURE * (0.5 - np.abs(scenes.count - count)) for count in COUNTS]
        each = (
            np.where(self.unknown[view], -SURE, self.margins[view][..., concept])
            for view, concept in self.born
        )
        return np.stack([*layouts, *counts, *(logit.max(0).clip(min=-10 * SURE) for logit in each)], axis=1)

    def scenes(self, interventions: Tensor | None = None) -> Scenes:
        """Each object with its best concept of each view."""
        best = [self._best(view, margins) for view, margins in enumerate(self._intervened(interventions))]
        objects = self.objects
        present, whole = objects[..., rows.PRESENT] > 0, objects.astype(np.int64)
        slots = np.broadcast_to(np.arange(len(objects))[:, None], present.shape)
        x, y = np.moveaxis(whole[..., rows.CENTRE], 2, 0)
        left, top, right, bottom = box = np.moveaxis(whole[..., rows.BOX], 2, 0)
        area = np.rint((right - left) * (bottom - top) * objects[..., rows.MASK].mean(2)).astype(np.int64)
        images, tables = np.arange(present.shape[1]), {"box": box, "area": area, "frame": self.frames}
        return Scenes(present, slots, x, y, whole[..., rows.GROUP], np.stack(best), images, tables).in_order()

    def _best(self, view: int, margins: np.ndarray) -> np.ndarray:
        if not margins.shape[2]:
            return np.full(margins.shape[:2], -1)
        highest = margins.max(2)
        is_known = (highest == np.inf) | ((highest > -np.inf) & ~self.unknown[view])
        return np.where(is_known, margins.argmax(2), -1)

    def _intervened(self, interventions: Tensor | None) -> list[np.ndarray]:
        """A concept that is set to 0 is taken from every object. One set to 1 goes to the object most like it."""
        if interventions is None:
            return self.margins
        margins = [of_view.copy() for of_view in self.margins]
        for row, column in (~interventions.isnan()).nonzero().tolist():
            if column < len(GIVEN):
                raise UserError(
                    f"{GIVEN[column]} follows from where the objects are. Set a discovered concept."
                )
            view, concept = self.born[column - len(GIVEN)]
            of_objects = margins[view][:, row, concept]
            if interventions[row, column] == 0:
                of_objects[:] = -np.inf
            elif of_objects.max() > -np.inf:
                of_objects[of_objects.argmax()] = np.inf
        return margins
