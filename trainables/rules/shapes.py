"""The everyday name of a concept of the view `shape`, where its silhouette is plainly one of a few."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from datagen.features.objects.views.geometry import Silhouette
from datagen.protocol.found import Found

_SIDE = 64
_FURTHEST = 0.12
"""From a drawn example, in the units of the view."""
_POLYGONS = {"square": (4, 0), "diamond": (4, 45), "triangle": (3, 0), "pentagon": (5, 0), "hexagon": (6, 0)}


def shape_name(centre: np.ndarray) -> str | None:
    distance, name = min((float(np.linalg.norm(centre - example)), name) for name, example in _examples())
    return name if distance <= _FURTHEST else None


@cache
def _examples() -> list[tuple[str, np.ndarray]]:
    images = [(name, Image.new("1", (_SIDE + 1, _SIDE + 1))) for name in ("circle", "triangle", *_POLYGONS)]
    circle, tall, *regular = (ImageDraw.Draw(image) for _, image in images)
    circle.ellipse((0, 0, _SIDE, _SIDE), fill=1)
    tall.polygon([(0, _SIDE), (_SIDE, _SIDE), (_SIDE / 2, 0)], fill=1)
    for pen, (corners, turn) in zip(regular, _POLYGONS.values(), strict=True):
        pen.regular_polygon((_SIDE / 2, _SIDE / 2, _SIDE / 2), corners, turn, fill=1)
    masks = [np.asarray(image.crop(image.getbbox())) for _, image in images]
    values = Silhouette()(images[0][1], Found(np.zeros((len(masks), 4), int), masks))
    return [(name, row) for (name, _), row in zip(images, values, strict=True)]
