"""Making the views that a spec names, and checking what they give."""

from typing import Any

import numpy as np
from PIL import Image

from datagen.common.errors import UserError
from datagen.features.objects.finders.loader import keywords_for
from datagen.features.objects.spec import PinnedObjects, view_class
from datagen.features.objects.views.ink import Colour, Fill
from datagen.features.objects.views.look import Look
from datagen.protocol.found import Found

NOISE = 0.03
"""A view is stored so that differences of this size mean nothing."""
_MOST_WIDTH = 4096


def _opened(cls: type, spec: PinnedObjects, options: dict[str, Any]) -> Any:
    if cls is Look:
        return Look(spec, **options)
    return cls(spec.stored_edition) if cls in (Colour, Fill) else cls(**keywords_for(cls, options))


class View:
    """A built-in view or a user's. `options` are an `Extractor`'s."""

    def __init__(self, name: str, spec: PinnedObjects, **options: Any) -> None:
        cls = view_class(name)
        self._name, self._own = name, _opened(cls, spec, options)
        self.width, resolution = getattr(self._own, "width", 0), getattr(self._own, "resolution", NOISE)
        if not (isinstance(self.width, int) and 1 <= self.width <= _MOST_WIDTH and resolution > 0):
            raise UserError(
                f"The view {name} needs a `width` from 1 to {_MOST_WIDTH:,}, and a `resolution` above 0."
            )
        self._scale = NOISE / resolution

    def __call__(self, image: Image.Image, found: Found) -> np.ndarray:
        """[objects, width]"""
        values = np.asarray(self._own(image, found), float) * self._scale
        if values.shape != (len(found), self.width) or not (np.abs(values) < np.finfo(np.float16).max).all():
            raise UserError(
                f"The view {self._name} must give finite numbers in the shape [objects, {self.width}], of at most "
                "a million times its `resolution`."
            )
        return values
