"""The concepts of objects: a centre for each, in one of the views."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from datagen.features.objects import rows
from trainables.rules.clusters import update_centres
from trainables.rules.scenes import Scenes

COLUMNS = {**rows.GEOMETRIC, "crop": rows.CROP}
_RESOLUTIONS = {"colour": 0.07, "shape": 0.03, "size": 0.04, "crop": 0.03}
"""In each view, differences of this size are noise: a few degrees of hue, or a pixel of a small shape."""
_MOST_CLUSTERED = 600
SURE = 10.0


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

    def fit(self, objects: np.ndarray, is_old: np.ndarray, rng: np.random.Generator) -> None:
        """From the rows of some objects. One that touches another may be half covered, so it counts last."""
        whole = objects[:, rows.WHOLE] > 0
        chosen = rng.permutation(np.flatnonzero(whole) if whole.mean() > 0.1 else len(objects))[
            :_MOST_CLUSTERED
        ]
        for view, name in enumerate(self.views):
            before = self.centres(view)
            finest = np.maximum(
                _RESOLUTIONS[name], rows.shape_noise(objects[chosen]) if name == "shape" else 0
            )
            after = update_centres(
                before, objects[chosen][:, COLUMNS[name]].astype(float), is_old[chosen], finest
            )
            setattr(self, name, torch.from_numpy(after).to(self.born.device))
            new = [[view, number] for number in range(len(before), len(after))]
            self.born = torch.cat([self.born, self.born.new_tensor(new).view(-1, 2)])

    def margins(self, objects: np.ndarray) -> list[np.ndarray]:
        """For each view, [slots, n, concepts]: by how many resolutions each concept is nearer than any other.

        `objects` is [slots, n, columns]. An empty slot has minus infinity.
        """
        present, found = objects[..., rows.PRESENT] > 0, []
        for view, name in enumerate(self.views):
            distances = cdist(objects[present][:, COLUMNS[name]], self.centres(view)) / _RESOLUTIONS[name]
            margins = np.full((*present.shape, distances.shape[1]), -np.inf)
            if distances.shape[1] > 1:
                best, second = np.sort(distances, axis=1)[:, :2].T[..., None]
                margins[present] = np.where(distances == best, second, best) - distances
            else:
                margins[present] = SURE
            found.append(margins)
        return found


def perceived(objects: np.ndarray, margins: Sequence[np.ndarray]) -> Scenes:
    """Each object with its best concept of each view."""
    present = objects[..., rows.PRESENT] > 0
    best = [
        np.where(own.max(2) > -np.inf, own.argmax(2), -1) if own.shape[2] else np.full(present.shape, -1)
        for own in margins
    ]
    slots = np.broadcast_to(np.arange(len(objects))[:, None], present.shape)
    x, y = np.moveaxis(objects[..., rows.CENTRE].astype(np.int64), 2, 0)
    return Scenes.in_order(present, slots, x, y, objects[..., rows.GROUP].astype(np.int64), np.stack(best))
