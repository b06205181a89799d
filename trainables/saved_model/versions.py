"""Today's versions of the code behind a saved model."""

from collections.abc import Mapping
from typing import Any

from datagen.features import cache, text_encoders, texts
from datagen.features.backbones import spec as backbones
from trainables.registry import method_class, method_code
from trainables.saved_model.card import Origin, Versions


def todays_versions(method: str, config: Mapping[str, Any], origin: Origin) -> Versions:
    """It imports the method and the finder."""
    return Versions(
        method=method_code(method_class(method), config),
        features=[cache.VERSION, backbones.VERSION],
        finder=origin.objects.code() if origin.objects else None,
        text=[texts.VERSION, text_encoders.VERSION] if origin.text else None,
    )
