"""The features of objects as a learner reads them: the table `objects`, and each view's array by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from datagen.features.objects import rows
from datagen.features.objects.spec import CLUSTERED, CUE, FRAME, GIVEN, UNITS, WORDS
from datagen.features.objects.views.geometry import relative_size
from trainables.samples import Inputs

COLUMNS = {**rows.GEOMETRIC, "crop": rows.CROP}
"""The views that the table holds too."""
CORRECTED = "corrected"
"""An input beside `objects`, [n, slots, views]: the concepts that a user gives objects, and NaN elsewhere."""
_PLACES = {"colour": 0, "shape": 1, "size": 3, "crop": 4}
"""Other views come after `shape`. A sentence names the later views first, as in "large metal red cube"."""

Shapes = Mapping[str, tuple[int, ...]]


def in_order(views: Iterable[str]) -> list[str]:
    return sorted(views, key=lambda view: (_PLACES.get(view, 2), view))


def widths(shapes: Shapes, *prefixes: str) -> dict[str, int]:
    """By view, of the arrays whose names have one of these prefixes."""
    found = {
        kind.removeprefix(prefix): shape[1]
        for kind, shape in shapes.items()
        for prefix in prefixes
        if kind.startswith(prefix)
    }
    return {view: found[view] for view in in_order(found)}


def is_symbolic(shapes: Shapes) -> bool:
    """Whether the objects come from tables. Those of images have a view that is measured."""
    return any(kind.startswith(GIVEN) for kind in shapes)


def measured_widths(shapes: Shapes) -> dict[str, int]:
    in_table = {view: len(range(shapes["objects"][1])[columns]) for view, columns in COLUMNS.items()}
    return in_table | widths(shapes, CLUSTERED, CUE)


@dataclass(frozen=True)
class ObjectRows:
    """Arrays [slots, n, columns] for images, or [objects, columns] once a mask has chosen some."""

    table: np.ndarray
    measured: Mapping[str, np.ndarray]
    scores: Mapping[str, np.ndarray]
    """For each view with words, whether those are learned or given."""

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, chosen: np.ndarray) -> "ObjectRows":
        return _combined([self], lambda arrays: arrays[0][chosen])

    def __add__(self, other: "ObjectRows") -> "ObjectRows":
        return _combined([self, other], np.concatenate)

    @property
    def present(self) -> np.ndarray:
        return self.table[..., rows.PRESENT] > 0

    @property
    def whole(self) -> np.ndarray:
        return self.table[..., rows.WHOLE] > 0


def _combined(parts: Sequence[ObjectRows], combine: Callable[[list[np.ndarray]], np.ndarray]) -> ObjectRows:
    return ObjectRows(
        combine([part.table for part in parts]),
        {view: combine([part.measured[view] for part in parts]) for view in parts[0].measured},
        {view: combine([part.scores[view] for part in parts]) for view in parts[0].scores},
    )


def frames_of(inputs: Inputs) -> np.ndarray:
    """[2, n] Each image's width and height. A model of edition 1 has no frames, and takes them for square."""
    if FRAME not in inputs:
        return np.full((2, len(inputs["objects"])), UNITS)
    return inputs[FRAME].cpu().numpy().T.astype(np.int64)


def object_rows(inputs: Inputs, is_size_relative: bool) -> ObjectRows:
    """Without the slots that no image fills."""
    table = inputs["objects"].cpu().numpy()
    slots = max(1, int(table[..., rows.PRESENT].sum(1).max(initial=0)))

    def named(*prefixes: str) -> dict[str, np.ndarray]:
        kinds = {
            kind.removeprefix(prefix): kind
            for kind in inputs
            for prefix in prefixes
            if kind.startswith(prefix)
        }
        return {
            view: inputs[kind][:, :slots].cpu().numpy().transpose(1, 0, 2) for view, kind in kinds.items()
        }

    table = table[:, :slots].transpose(1, 0, 2)
    measured = {view: table[..., columns] for view, columns in COLUMNS.items()}
    if is_size_relative:
        measured["size"] = relative_size(table[..., rows.BOX])
    return ObjectRows(table, measured | named(CLUSTERED, CUE), named(WORDS, GIVEN))
