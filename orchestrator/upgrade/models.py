"""A model that any release saved, as one of today's that gives the same answers."""

import json
from collections.abc import Mapping

import torch
from safetensors.torch import load, save
from torch import Tensor

from datagen.common.records import Config, Json
from datagen.storage.folder import Folder
from orchestrator.upgrade.model_cards import in_todays_format
from orchestrator.upgrade.old_defaults import OLD_DEFAULTS
from orchestrator.upgrade.rules import upgraded_terms, with_verdicts
from trainables.method import Method
from trainables.parts.known_labels import PartlyLabelled
from trainables.parts.label_evidence import LabelEvidence
from trainables.registry import BUILT_IN, method_class
from trainables.saved_model.card import Card
from trainables.saved_model.familiarity import FAMILIARITY
from trainables.saved_model.loading import ModelFiles, read_card, unsealed

_SUCCESSORS = {
    **{name: {1: 2} for name in ("cbm", "concil", "fecam", "labo", "grounded", "mc2", "mc2-plus")},
    "label-free-cbm": {1: 3, 2: 3},
    "objects-rules": {2: 6, 3: 6, 4: 6, 5: 6},
}
"""For a method's earlier version, the one that gives its answers once this module has been at the model."""
_SINCE_FORMAT_2 = {"checksum", "files", "learning", "artefacts", "objects", "versions"}
"""A card with any of these was written with a checksum."""
_FORMAT_3_LENGTH = 100.0
"""Format 3 kept no `lengths` of its class means, and took each from about so many images."""
_TERMS, _RULES = "artefacts/terms.json", "artefacts/rules.json"


def open_card(folder: Folder) -> Card:
    """It imports nothing that the card names."""
    return read_card(folder, _content_of)


def _content_of(stored: Json) -> Json:
    is_sealed = stored["format"] > 1 or _SINCE_FORMAT_2 & stored.keys()
    return in_todays_format(unsealed(stored) if is_sealed else stored)


def open_files(folder: Folder, card: Card) -> ModelFiles:
    """With a card whose method has today's version, if that can stand in. It imports the method."""
    name, versions = _built_in_base(card.method), card.versions
    first, *rest = versions.method or [0]
    if not (isinstance(first, int) and (successor := _SUCCESSORS.get(name, {}).get(first))):
        return _EarlierFiles(folder, card)
    versions = versions.model_copy(update={"method": [successor, *rest]})
    card = card.model_copy(update={"versions": versions, "config": _with_old_defaults(name, card.config)})
    return (_EarlierRuleFiles if name == "objects-rules" else _EarlierFiles)(folder, card)


def _built_in_base(method: str) -> str:
    names = {target: name for name, target in BUILT_IN.items()}
    targets = (f"{base.__module__}:{base.__name__}" for base in method_class(method).__mro__)
    return next((names[target] for target in targets if target in names), "")


def _with_old_defaults(method: str, config: Config) -> Config:
    """A card has every key that there was when it was written, so this adds only the later ones."""
    config = json.loads(json.dumps(config))
    for old in OLD_DEFAULTS.get(method, ()):
        *sections, key = old.key.split(".")
        section = config
        for name in sections:
            section = section.setdefault(name, {})
        section.setdefault(key, old.value)
    return config


class _EarlierFiles(ModelFiles):
    """It fills in what earlier releases did not store."""

    def read(self, name: str) -> bytes:
        data = super().read(name)
        if name == FAMILIARITY and "lengths" not in (tensors := load(data)):
            return save({**tensors, "lengths": torch.full((len(tensors["means"]),), _FORMAT_3_LENGTH)})
        return data

    def load_into(self, method: Method, tensors: Mapping[str, Tensor]) -> None:
        """The parts for each image's own concept labels stay as they were built."""
        as_built = {
            f"{path}.{name}": buffer
            for path, part in method.named_modules()
            if isinstance(part, PartlyLabelled | LabelEvidence)
            for name, buffer in part.named_buffers()
        }
        super().load_into(method, {**as_built, **tensors})


class _EarlierRuleFiles(_EarlierFiles):
    def read(self, name: str) -> bytes:
        data = super().read(name)
        if name == _TERMS:
            return json.dumps(upgraded_terms(json.loads(data), self.card.config)).encode()
        if name == _RULES:
            return json.dumps(
                with_verdicts(json.loads(data), json.loads(self.read(_TERMS))), indent=2
            ).encode()
        return data
