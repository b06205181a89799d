"""The copies of its pretrained models that a model may carry, so that it needs no hub."""

import weakref
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datagen.common.errors import UserError
from datagen.features.backbones.hub import ModelRef, check_revision, is_class_name, model_files
from datagen.features.backbones.spec import FEATURES, NO_MODEL, Backbone
from datagen.features.extractors import open_extractor
from datagen.features.objects.spec import PinnedObjects
from datagen.storage.folder import Folder
from trainables.saved_model.card import Card
from trainables.saved_model.loading import SavedModel
from trainables.saved_model.writing import Contents

_TEXT = "text/"
FOLDERS = ("backbone/", "finder/", "look/", _TEXT)


class BackboneFiles:
    """Where a model's pretrained models are loaded from: its bundle if it has one, and else where its card says."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._copies: dict[str, str] = {}

    def backbone(self) -> Backbone:
        card = self._saved.card
        return card.backbone.model_copy(update={"name": self.name_for(card.backbone.name, card.revision)})

    def objects(self) -> PinnedObjects | None:
        objects = self._saved.card.objects
        return objects and objects.loaded_from(self.name_for)

    def extractor(self, **options: Any) -> Any:
        """What turns images into the model's features, with the preprocessing that its card records."""
        card = self._saved.card
        extractor: Any = open_extractor([self.backbone()], card.revision, self.objects(), **options)
        if card.objects is None and card.backbone.name != FEATURES:
            extractor.preprocessing = card.preprocessing
        return extractor

    def name_for(self, name: str, revision: str) -> str:
        """What to load in place of the model `name`. An image-text backbone also serves as the text encoder."""
        card = self._saved.card
        for folder, model in _pretrained(card).items():
            if model == (name, revision) and _bundled(card, folder):
                return self._copy_of(folder)
        check_revision(name, revision)
        return name

    def _copy_of(self, folder: str) -> str:
        """Libraries read whatever a folder holds, so they get the checked files alone."""
        if folder not in self._copies:
            copy = TemporaryDirectory(prefix="backbone-")
            weakref.finalize(self, copy.cleanup)
            for file in _bundled(self._saved.card, folder):
                Folder(copy.name).write(file.removeprefix(folder), self._saved.read(file))
            self._copies[folder] = copy.name
        return self._copies[folder]


def check_can_bundle(card: Card) -> None:
    for folder, (name, _) in _pretrained(card).items():
        if is_class_name(name) and folder != _TEXT:
            raise UserError(
                f"--bundle copies a backbone's files, and {name} is a class. Leave the flag out, and "
                "hand its module over with the model."
            )


def with_bundle(contents: Contents, old: SavedModel, bundle: bool) -> Contents:
    """`contents` with the bundle of `old`, and with `bundle` also a copy of all that predicting needs."""
    others = ((name, data) for name, data in contents.files if not name.startswith(FOLDERS))
    return Contents(contents.card, chain(others, _bundle_files(old, contents.card, bundle)))


def without_local_paths(card: Card) -> Card:
    """For a copy that is handed on. A pretrained model in a local folder is then known by that folder's name.

    `with_bundle` copies such a model in, as the card no longer leads to it.
    """
    models = card.objects.models.values() if card.objects else ()
    names = [card.backbone.name, *([card.text.name] if card.text else ()), *(model.name for model in models)]
    short = {name: Path(name).name for name in names if Path(name).is_absolute()}

    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shortened(inner) for key, inner in value.items()}
        return short.get(value, value) if isinstance(value, str) else value

    return Card.model_validate(shortened(card.as_json()) | ({} if card.learning else {"learning": None}))


def _bundle_files(old: SavedModel, new: Card, bundle: bool) -> Iterator[tuple[str, bytes]]:
    now = _pretrained(new)
    for folder, (name, revision) in _pretrained(old.card).items():
        if folder == _TEXT and not new.teachable:
            continue
        is_wanted = (bundle and folder != _TEXT) or now[folder][0] != name
        if kept := _bundled(old.card, folder):
            yield from ((file, old.read(file)) for file in kept)
        elif is_wanted and name not in NO_MODEL:
            check_revision(name, revision)
            files: list[Path] = model_files(ModelRef(name, revision, False, None))
            yield from ((folder + file.name, file.read_bytes()) for file in files)


def _pretrained(card: Card) -> dict[str, tuple[str, str]]:
    """By their folders in a bundle, the name and revision of each model that predicting or teaching needs."""
    found = {"backbone/": (card.backbone.name, card.revision)}
    of_objects = card.objects.models.items() if card.objects else ()
    found |= {
        f"{role}/": (pinned.name, pinned.revision) for role, pinned in of_objects if f"{role}/" in FOLDERS
    }
    if card.text and (card.text.name, card.text.revision) not in found.values():
        found[_TEXT] = card.text.name, card.text.revision
    return found


def _bundled(card: Card, folder: str) -> list[str]:
    return [name for name in card.files or () if name.startswith(folder)]
