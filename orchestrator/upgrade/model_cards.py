"""The card of a model that any release saved, in today's format. A report reads it, so this loads no torch."""

import json

from datagen.common.records import Json
from datagen.storage.result import Result
from trainables.saved_model.card import CARD, Card

_FIRST_VERSIONS = {
    **{name: [1] for name in ("cem", "mc2", "mc2-plus", "grounded", "cbm", "label-free-cbm", "labo", "ncm")},
    **{name: [1] for name in ("ridge", "finetune", "fecam", "ranpac", "concil", "zero-shot")},
    **{"er": [1, 1], "der++": [1, 1, 1], "objects-rules": [2]},
}
"""What formats 1 and 2 were written with. They recorded nothing of a user's code."""
_FIRST_PLAIN = "plain-0.1"
"""What format 3 calls the finder `plain` of formats 1 and 2."""
_FIRST_PLAIN_TODAY = "orchestrator.upgrade.plain_finder:PlainBackground"
"""Models that are saved again store this, so that module must stay where it is."""


def stored_card(final_run: Result) -> Card:
    """The run's manifest vouches for it."""
    stored = json.loads(final_run.read(f"model/{CARD}"))
    stored.pop("checksum", None)
    return Card.model_validate(in_todays_format(stored))


def in_todays_format(card: Json) -> Json:
    if card["format"] < 3:
        card = _as_format_3(card)
    return _as_format_4(card) if card["format"] < 4 else card


def _as_format_3(card: Json) -> Json:
    has_plain_finder = card.get("objects", {}).get("finder") == "plain"
    versions = {
        "method": _FIRST_VERSIONS.get(card["method"]),
        "features": [1, 1],
        "finder": [2] if has_plain_finder else None,
        "text": [1, 1] if "text" in card else None,
    }
    learning = dict(card["learning"]) if "learning" in card else None
    if learning:
        learning["divisions"] = {title: {"all_images": True} for title in learning.pop("all_images", ())}
    if has_plain_finder:
        card = {**card, "objects": {**card["objects"], "finder": _FIRST_PLAIN}}
    return {**card, "format": 3, "versions": versions, "learning": learning}


def _as_format_4(card: Json) -> Json:
    """Where a default has changed since, this spells out the old one. `models.py` does so for the method's."""
    card = {**card, "format": 4, "greys": "by image"}
    card["backbone"] = {**card["backbone"], "crop": not card["backbone"].get("processor")}
    if learning := card.get("learning"):
        limits = (division.get("shots") for division in learning.get("divisions", {}).values())
        card["learning"] = {**learning, "shots": next(filter(None, limits), None)}
    if objects := card.get("objects"):
        card["objects"] = _with_its_finder_and_views(objects)
    return card


def _with_its_finder_and_views(objects: Json) -> Json:
    """With any other finder than today's two, a model read its default views from the table `objects` alone."""
    if objects["finder"] not in ("plain", "detector") and not (objects.get("views") or objects.get("named")):
        objects = {**objects, "views": []}
    return {**objects, "finder": _FIRST_PLAIN_TODAY} if objects["finder"] == _FIRST_PLAIN else objects
