"""The concepts of objects. In a clustered view each is a centre, and in a named view a word."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from datagen.features.objects import rows
from datagen.features.objects.spec import CLUSTERED, CUE, GIVEN, WORDS
from datagen.features.objects.views.loader import NOISE
from trainables.rules.clusters import update_centres
from trainables.rules.colours import colour_name
from trainables.rules.given import GivenView
from trainables.rules.named import NamedView
from trainables.rules.perception import SURE, Perception
from trainables.rules.perspective import size_trend
from trainables.rules.rows import COLUMNS, ObjectRows, Shapes, in_order, measured_widths, widths
from trainables.rules.shapes import shape_name

_RESOLUTIONS = {"colour": 0.07, "size": 0.04}
"""Such differences are noise: a few degrees of hue, or a pixel of a small shape. Other views have `NOISE`."""
_FILLS, _FILL_LIMITS = ("hollow", "hatched", "solid"), (0.1, 0.8)
_SIZES = {
    2: ("small", "large"),
    3: ("small", "medium", "large"),
    4: ("tiny", "small", "large", "huge"),
    5: ("tiny", "small", "medium", "large", "huge"),
}
_TURNED_BOX = 0.07
"""In perspective, the boxes of solids of one size differ by this, with their shapes and turns."""
_MOST_CLUSTERED = 600
_LEAST_REACH, _LEAST_MEMBERS = 4.0, 10
"""In resolutions, and how many objects it takes to measure a concept's own reach."""


def given_views(shapes: Shapes) -> list[str]:
    """Those of `objects.views` and of the words. Features without their arrays have the table's."""
    return in_order(widths(shapes, CLUSTERED, WORDS, GIVEN) or rows.GEOMETRIC)


class ObjectConcepts(nn.Module):
    """A concept is known by its view and its number there, which never changes."""

    born: Tensor
    """[concepts, 2] The view and the number of each, in the order of their discovery."""
    trend: Tensor
    """Where sizes are in perspective, their slope with height. The first task settles it."""

    def __init__(self, views: Sequence[str], shapes: Shapes) -> None:
        super().__init__()
        self.views, measured, words = list(views), measured_widths(shapes), widths(shapes, WORDS)
        self.register_buffer("born", torch.zeros(0, 2, dtype=torch.int64))
        cues = widths(shapes, CLUSTERED, CUE)
        self.named = nn.ModuleList(NamedView(view, words[view], cues) for view in views if view in words)
        self._named: dict[str, NamedView | GivenView] = {
            **{view.name: view for view in self.named if isinstance(view, NamedView)},
            **{view: GivenView(view, count) for view, count in widths(shapes, GIVEN).items()},
        }
        self._clustered = [view for view in views if view not in self._named]
        self._is_in_perspective = "size" in self._clustered and measured["size"] == 2
        if self._is_in_perspective:
            self.register_buffer("trend", torch.zeros((), dtype=torch.float64))
        for view in self._clustered:
            width = 1 if view == "size" else measured[view]
            self.register_buffer(_buffer_of(view), torch.zeros(0, width, dtype=torch.float64))

    def centres(self, view: str) -> np.ndarray:
        return self.get_buffer(_buffer_of(view)).cpu().numpy()

    @property
    def sizes(self) -> list[int]:
        return [
            self._named[view].size if view in self._named else len(self.centres(view)) for view in self.views
        ]

    @property
    def identities(self) -> list[list[str]]:
        """Each view's concepts, by the names that never change."""
        return [
            [f"{view}_{number}" for number in range(size)]
            for view, size in zip(self.views, self.sizes, strict=True)
        ]

    def everyday_names(
        self, before: Mapping[str, str], taken: Iterable[str], words: Mapping[str, Sequence[str]]
    ) -> dict[str, str]:
        """By identity. A concept keeps the name that it has, and a second red is `red_2`."""
        given = {
            f"{view}_{at}": word
            for view, named in self._named.items()
            if named.size
            for at, word in enumerate(words[view])
        }
        names, taken = (
            {**before, **given},
            {*taken, *(word for view_words in words.values() for word in view_words)},
        )
        for identity, word in self._likely_names().items():
            options = (word, *(f"{word}_{repeat}" for repeat in range(2, 100)))
            names.setdefault(
                identity, next(name for name in options if name not in {*taken, *names.values()})
            )
        return names

    def _likely_names(self) -> dict[str, str]:
        colours = self.centres("colour") if "colour" in self._clustered else ()
        names = {f"colour_{number}": colour_name(centre) for number, centre in enumerate(colours)}
        fills = self.centres("fill")[:, 0] if "fill" in self._clustered else ()
        names |= {
            f"fill_{number}": _FILLS[int(np.digitize(fill, _FILL_LIMITS))]
            for number, fill in enumerate(fills)
        }
        shapes = self.centres("shape") if "shape" in self._clustered else ()
        names |= {f"shape_{at}": name for at, centre in enumerate(shapes) if (name := shape_name(centre))}
        sizes = self.centres("size")[:, 0] if "size" in self._clustered else np.zeros(0)
        ranked = zip(sizes.argsort(), _SIZES.get(len(sizes), ()), strict=False)
        return names | {f"size_{at}": word for at, word in ranked}

    def learn_words(self, objects: ObjectRows) -> None:
        for view in self._named.values():
            view.learn(objects)

    def fit(self, objects: ObjectRows, is_old: np.ndarray, rng: np.random.Generator) -> None:
        """Find the clusters. An object that touches another may be half covered, so it counts last."""
        whole = objects.whole
        chosen = rng.permutation(np.flatnonzero(whole) if whole.mean() > 0.1 else len(objects))[
            :_MOST_CLUSTERED
        ]
        objects, is_old = objects[chosen], is_old[chosen]
        if self._is_in_perspective and not len(self.centres("size")):
            self.trend.fill_(size_trend(*objects.measured["size"].T))
        for view in self._clustered:
            points = self._points(view, objects).astype(float)
            after = update_centres(self.centres(view), points, is_old, _resolution(view, objects))
            if len(after) > 1 or view in COLUMNS:  # A lone cluster tells no objects apart.
                setattr(self, _buffer_of(view), torch.from_numpy(after).to(self.born.device))
        known = self.born.tolist()
        every = ([view, number] for view, size in enumerate(self.sizes) for number in range(size))
        new = [concept for concept in every if concept not in known]
        self.born = torch.cat([self.born, self.born.new_tensor(new).view(-1, 2)])

    def reach(self, objects: ObjectRows, before: Mapping[str, list[float]]) -> dict[str, list[float]]:
        """By view and in resolutions: twice the distance within which nearly all of each concept's objects lie."""
        objects, found = objects[objects.whole], {}
        for view in self._clustered:
            distances = self._distances(view, objects) / _resolution(view, objects)[:, None]
            reach = [*before.get(view, ()), *[_LEAST_REACH] * distances.shape[1]][: distances.shape[1]]
            for concept in range(len(reach)):
                if len(of_members := distances[distances.argmin(1) == concept, concept]) >= _LEAST_MEMBERS:
                    reach[concept] = max(_LEAST_REACH, 2 * float(np.quantile(of_members, 0.95)))
            found[view] = reach
        return found

    def perceive(
        self, images: ObjectRows, frames: np.ndarray, reach: Mapping[str, list[float]] | None
    ) -> Perception:
        """Without a `reach`, no object is unknown. One that touches another may be half covered, so it never is."""
        present, margins, unknown = images.present, [], []
        objects = images[present]
        for view in self.views:
            is_far = np.zeros_like(present)
            if view in self._named:
                distances = self._named[view].distances(objects)
                is_far[present] = isinstance(self._named[view], GivenView) & ~objects.scores[view].any(1)
            else:
                distances = self._distances(view, objects)
                if reach and distances.shape[1]:
                    is_far[present] = (distances > np.outer(_resolution(view, objects), reach[view])).all(1)
                distances = distances / _RESOLUTIONS.get(view, NOISE)
            margins.append(np.full((*present.shape, distances.shape[1]), -np.inf))
            margins[-1][present] = _margins(distances)
            unknown.append(is_far & (images.whole | (view == "colour")))
        return Perception(images.table, frames, margins, np.stack(unknown), self.born.tolist())

    def _points(self, view: str, objects: ObjectRows) -> np.ndarray:
        values = objects.measured[view]
        return (
            values[:, :1] - float(self.trend) * values[:, 1:]
            if view == "size" and self._is_in_perspective
            else values
        )

    def _distances(self, view: str, objects: ObjectRows) -> np.ndarray:
        return cdist(self._points(view, objects), self.centres(view))


def _buffer_of(view: str) -> str:
    """A user's name for a view might be that of a module's own attribute."""
    return view if view in COLUMNS else f"view_{view}"


def _resolution(view: str, objects: ObjectRows) -> np.ndarray:
    """[n] A small shape is coarser than a large one."""
    coarseness = rows.shape_noise(objects.table) if view == "shape" else np.zeros(len(objects))
    if view == "size" and objects.measured[view].shape[1] == 2:
        coarseness += _TURNED_BOX
    return np.maximum(_RESOLUTIONS.get(view, NOISE), coarseness)


def _margins(distances: np.ndarray) -> np.ndarray:
    if distances.shape[1] < 2:
        return np.full_like(distances, SURE)
    best, second = np.sort(distances, axis=1)[:, :2].T[..., None]
    return np.where(distances == best, np.where(second < np.inf, second, best + SURE), best) - distances
