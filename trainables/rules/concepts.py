"""The concepts of objects: a centre for each, in one of the views."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.features.objects import rows
from datagen.features.objects.spec import UNITS
from trainables.rules.clusters import update_centres
from trainables.rules.colours import colour_name
from trainables.rules.scenes import COUNTS, GIVEN, LAYOUTS, Scenes
from trainables.samples import Inputs

COLUMNS = {**rows.GEOMETRIC, "crop": rows.CROP}
_RESOLUTIONS = {"colour": 0.07, "shape": 0.03, "size": 0.04, "crop": 0.03}
"""In each view, differences of this size are noise: a few degrees of hue, or a pixel of a small shape."""
_MOST_CLUSTERED = 600
_LEAST_REACH, _LEAST_MEMBERS = 4.0, 10
"""In resolutions, and how many objects it takes to measure a concept's own reach."""
_USUAL_SIDE = 224
"""Sizes are measured as if every image had so many pixels on its longer side."""
SURE = 10.0
CORRECTED = "corrected"
"""An input beside `objects`, and of its shape: the values that a user puts in their place, and NaN elsewhere."""


def object_rows(inputs: Inputs, relative_size: bool) -> np.ndarray:
    """[slots, n, columns], without the slots that no image fills."""
    objects = inputs["objects"].cpu().numpy()
    slots = max(1, int(objects[..., rows.PRESENT].sum(1).max(initial=0)))
    objects = objects[:, :slots].copy()
    if relative_size:
        left, top, right, bottom = np.moveaxis(objects[..., rows.BOX], 2, 0)
        side = np.maximum(right - left, bottom - top) * _USUAL_SIDE / UNITS
        objects[..., COLUMNS["size"].start] = np.log(side + 10)
    if CORRECTED in inputs:
        corrected = inputs[CORRECTED][:, :slots].cpu().numpy()
        objects = np.where(np.isnan(corrected), objects, corrected)
    return objects.transpose(1, 0, 2)


class ObjectConcepts(nn.Module):
    """A concept is known by its view and its number there, which never changes."""

    born: Tensor
    """[concepts, 2] The view and the number of each, in the order of their discovery."""

    def __init__(self, views: Sequence[str], width: int) -> None:
        super().__init__()
        self.views = list(views)
        self.register_buffer("born", torch.zeros(0, 2, dtype=torch.int64))
        for view in views:
            self.register_buffer(view, torch.zeros(0, len(range(width)[COLUMNS[view]]), dtype=torch.float64))

    def centres(self, view: int) -> np.ndarray:
        return self.get_buffer(self.views[view]).cpu().numpy()

    @property
    def sizes(self) -> list[int]:
        return [len(self.get_buffer(view)) for view in self.views]

    @property
    def identities(self) -> list[list[str]]:
        """Each view's concepts, by the names that never change."""
        return [
            [f"{view}_{number}" for number in range(size)]
            for view, size in zip(self.views, self.sizes, strict=True)
        ]

    def everyday_names(self, before: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
        """By identity. A colour keeps the name that it has, and a second red is `red_2`."""
        names, taken = dict(before), set(taken)
        for number, centre in enumerate(self.centres(0) if self.views[0] == "colour" else ()):
            word = colour_name(centre)
            options = (word, *(f"{word}_{repeat}" for repeat in range(2, 100)))
            free = next(name for name in options if name not in taken and name not in names.values())
            names.setdefault(f"colour_{number}", free)
        return names

    def fit(self, objects: np.ndarray, is_old: np.ndarray, rng: np.random.Generator) -> None:
        """From the rows of some objects. One that touches another may be half covered, so it counts last."""
        whole = objects[:, rows.WHOLE] > 0
        chosen = rng.permutation(np.flatnonzero(whole) if whole.mean() > 0.1 else len(objects))[
            :_MOST_CLUSTERED
        ]
        for view, name in enumerate(self.views):
            before = self.centres(view)
            finest = _resolution(name, objects[chosen])
            after = update_centres(
                before, objects[chosen][:, COLUMNS[name]].astype(float), is_old[chosen], finest
            )
            setattr(self, name, torch.from_numpy(after).to(self.born.device))
            new = [[view, number] for number in range(len(before), len(after))]
            self.born = torch.cat([self.born, self.born.new_tensor(new).view(-1, 2)])

    def reach(self, objects: np.ndarray, before: Mapping[str, list[float]]) -> dict[str, list[float]]:
        """By view and in resolutions: twice the distance within which nearly all of each concept's objects lie."""
        objects, found = objects[objects[:, rows.WHOLE] > 0], {}
        for view, name in enumerate(self.views):
            distances = self._distances(view, objects) / _resolution(name, objects)[:, None]
            reach = [*before.get(name, ()), *[_LEAST_REACH] * distances.shape[1]][: distances.shape[1]]
            for concept in range(len(reach)):
                if len(own := distances[distances.argmin(1) == concept, concept]) >= _LEAST_MEMBERS:
                    reach[concept] = max(_LEAST_REACH, 2 * float(np.quantile(own, 0.95)))
            found[name] = reach
        return found

    def perceive(self, objects: np.ndarray, reach: Mapping[str, list[float]] | None) -> "Perception":
        """Without a `reach`, no object is unknown. One that touches another may be half covered, so it never is."""
        present, margins, unknown = objects[..., rows.PRESENT] > 0, [], []
        for view, name in enumerate(self.views):
            distances, is_far = self._distances(view, objects[present]), np.zeros_like(present)
            margins.append(np.full((*present.shape, distances.shape[1]), -np.inf))
            margins[-1][present] = _margins(distances / _RESOLUTIONS[name])
            if reach and distances.shape[1]:
                limits = np.outer(_resolution(name, objects[present]), reach[name])
                is_far[present] = (distances > limits).all(1)
            unknown.append(is_far & ((objects[..., rows.WHOLE] > 0) | (name == "colour")))
        return Perception(objects, margins, np.stack(unknown), self.born.tolist())

    def _distances(self, view: int, objects: np.ndarray) -> np.ndarray:
        return cdist(objects[:, COLUMNS[self.views[view]]], self.centres(view))


def _resolution(view: str, objects: np.ndarray) -> np.ndarray:
    """[n] A small shape is coarser than a large one."""
    return np.maximum(
        _RESOLUTIONS[view], rows.shape_noise(objects) if view == "shape" else np.zeros(len(objects))
    )


def _margins(distances: np.ndarray) -> np.ndarray:
    if distances.shape[1] < 2:
        return np.full_like(distances, SURE)
    best, second = np.sort(distances, axis=1)[:, :2].T[..., None]
    return np.where(distances == best, second, best) - distances


@dataclass(frozen=True)
class Perception:
    objects: np.ndarray
    """[slots, n, columns]"""
    margins: list[np.ndarray]
    """For each view, [slots, n, concepts]: by how many resolutions each concept is nearer than any other.

    An empty slot has minus infinity.
    """
    unknown: np.ndarray
    """[views, slots, n] Where an object is far from every concept."""
    born: list[list[int]]

    def concept_logits(self) -> np.ndarray:
        """[n, concepts] The given ones, and then whether some object has each discovered one."""
        scenes = self.scenes()
        layouts = [np.where(scenes.layouts[name], SURE, -SURE) for name in LAYOUTS]
        counts = [SURE * (0.5 - np.abs(scenes.count - count)) for count in COUNTS]
        each = (np.where(self.unknown[view], -SURE, self.margins[view][..., own]) for view, own in self.born)
        return np.stack([*layouts, *counts, *(own.max(0).clip(min=-10 * SURE) for own in each)], axis=1)

    def scenes(self, interventions: Tensor | None = None) -> Scenes:
        """Each object with its best concept of each view."""
        best = [self._best(view, own) for view, own in enumerate(self._intervened(interventions))]
        objects = self.objects
        present, whole = objects[..., rows.PRESENT] > 0, objects.astype(np.int64)
        slots = np.broadcast_to(np.arange(len(objects))[:, None], present.shape)
        x, y = np.moveaxis(whole[..., rows.CENTRE], 2, 0)
        left, top, right, bottom = box = np.moveaxis(whole[..., rows.BOX], 2, 0)
        area = np.rint((right - left) * (bottom - top) * objects[..., rows.MASK].mean(2)).astype(np.int64)
        images, tables = np.arange(present.shape[1]), {"box": box, "area": area}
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
        margins = [own.copy() for own in self.margins]
        for row, column in (~interventions.isnan()).nonzero().tolist():
            if column < len(GIVEN):
                raise UserError(
                    f"{GIVEN[column]} follows from where the objects are. Set a discovered concept."
                )
            view, concept = self.born[column - len(GIVEN)]
            own = margins[view][:, row, concept]
            if interventions[row, column] == 0:
                own[:] = -np.inf
            elif own.max() > -np.inf:
                own[own.argmax()] = np.inf
        return margins
