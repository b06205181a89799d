"""The versions of the code behind a saved model: today's, and those that earlier formats did not record."""

from typing import Any

from datagen.features import cache, text_encoders, texts
from datagen.features.backbones import spec as backbones
from trainables.jobs.card import FORMAT, Origin, Versions
from trainables.jobs.registry import method_class, method_code

_RELEASED_METHODS = {
    **{name: [1] for name in ("cem", "mc2", "mc2-plus", "grounded", "cbm", "label-free-cbm", "labo", "ncm")},
    **{name: [1] for name in ("ridge", "finetune", "fecam", "ranpac", "concil", "zero-shot")},
    **{"er": [1, 1], "der++": [1, 1, 1], "objects-rules": [2]},
}
_RELEASED_FINDERS = {"plain": [2]}
"""With `_RELEASED_METHODS`, what formats 1 and 2 were written with. They recorded nothing of a user's code."""


def todays_versions(method: str, origin: Origin) -> Versions:
    """It imports the method and the finder."""
    return Versions(
        method=method_code(method_class(method)),
        features=[cache.VERSION, backbones.VERSION],
        finder=origin.objects.code() if origin.objects else None,
        text=[texts.VERSION, text_encoders.VERSION] if origin.text else None,
    )


def upgraded(card: dict[str, Any]) -> dict[str, Any]:
    """A card of format 1 or 2 in today's terms."""
    versions = {
        "method": _RELEASED_METHODS.get(card["method"]),
        "features": [1, 1],
        "finder": _RELEASED_FINDERS.get(card["objects"]["finder"]) if "objects" in card else None,
        "text": [1, 1] if "text" in card else None,
    }
    learning = dict(card["learning"]) if "learning" in card else None
    if learning:
        learning["divisions"] = {title: {"all_images": True} for title in learning.pop("all_images", ())}
    return {**card, "format": FORMAT, "versions": versions, "learning": learning}
