"""Choosing what turns images into features: a backbone, an object finder, or both."""

from collections.abc import Sequence
from typing import Any

from datagen.features.backbones.spec import Backbone, Extract
from datagen.features.objects.spec import Objects


def open_extractor(
    backbones: Sequence[Backbone], revision: str, objects: Objects | None, **options: Any
) -> Extract:
    """What gives the features of those backbones, or of the objects. `options` are an `Extractor`'s."""
    from datagen.features.objects.extractor import ObjectExtractor  # It imports SciPy.

    if objects and not objects.crops:
        return ObjectExtractor(objects, None, 0)
    from datagen.features.backbones.extractor import Extractor  # It imports torch.

    extractor = Extractor(backbones, revision, **options)
    return ObjectExtractor(objects, extractor, extractor([])[0]["pooled"].shape[1]) if objects else extractor
