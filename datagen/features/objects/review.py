"""Signs that a finder does not suit the images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from datagen.features.objects.extractor import name_of
from datagen.protocol.found import Found

_SPECK_SIDE, _SPECK_SHARE = 0.04, 0.2
"""A speck is shorter than this share of the image, and than this share of the image's largest object."""
_FAR_MORE, _LEAST_EXCESS = 3, 6
_NAMED, _LONGEST = 3, 80


@dataclass(frozen=True)
class Tally:
    """What was found in one image."""

    name: str
    objects: int = 0
    specks: int = 0
    refusal: str = ""


def tally(image: Image.Image, found: Found | str) -> Tally:
    if isinstance(found, str):
        return Tally(name_of(image), refusal=found)
    sides = (found.boxes[:, 2:] - found.boxes[:, :2]).max(1, initial=0)
    speck = min(_SPECK_SIDE * max(image.size), _SPECK_SHARE * sides.max(initial=0))
    return Tally(name_of(image), len(found), int((sides < speck).sum()))


def warnings_about(groups: Sequence[Sequence[Tally]]) -> list[str]:
    """An image's count is compared with those of its own task or class."""
    every = [each for group in groups for each in group]
    refused = [each for each in every if each.refusal]
    crowded = [each for group in groups for each in _crowded(group)]
    cases = {
        "that the finder refused, which are left out of training and of every score": refused,
        "with no object": [each for each in every if not each.objects and not each.refusal],
        "with specks, which may be dust or texture": [each for each in every if each.specks],
        "with far more objects than the others": crowded,
    }
    sentences = [_sentence(what, affected, len(every)) for what, affected in cases.items() if affected]
    if refused:
        sentences[0] += f" The first reason: {refused[0].refusal}"
    return sentences


def _sentence(what: str, affected: Sequence[Tally], total: int) -> str:
    names = [
        each.name if len(each.name) <= _LONGEST else f"…{each.name[-_LONGEST:]}" for each in affected[:_NAMED]
    ] + ["…"] * (len(affected) > _NAMED)
    return f"Images {what}: {len(affected):,} of {total:,} ({', '.join(names)})."


def _crowded(group: Sequence[Tally]) -> list[Tally]:
    usual = float(np.quantile([each.objects for each in group if each.objects] or [0], 0.75))
    return [each for each in group if each.objects > max(_FAR_MORE * usual, usual + _LEAST_EXCESS)]
