"""The copies of its pretrained models that a model may carry, so that it needs no hub."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from datagen.common.errors import UserError
from datagen.features.backbones.hub import ModelRef, check_revision, is_class_name, model_files
from datagen.features.backbones.spec import PIXELS, Backbone
from datagen.features.objects.spec import PinnedObjects
from datagen.storage.folder import Folder
from trainables.jobs.card import Card
from trainables.jobs.export import Contents
from trainables.jobs.saved import SavedModel

_FOLDERS = ("backbone/", "finder/", "look/")


class BackboneFiles:
    """Where a model's pretrained models are loaded from: its bundle if it has one, and else where its card says."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._copies: dict[str, TemporaryDirectory[str]] = {}

    def backbone(self) -> Backbone:
        card = self._saved.card
        return card.backbone.model_copy(update={"name": self.name_for(card.backbone.name, card.revision)})

    def objects(self) -> PinnedObjects | None:
        objects = self._saved.card.objects
        return objects and objects.loaded_from(self.name_for)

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
            for file in _bundled(self._saved.card, folder):
                Folder(copy.name).write(file.removeprefix(folder), self._saved.read(file))
            self._copies[folder] = copy
        return self._copies[folder].name


def check_can_bundle(card: Card) -> None:
    for name, _ in _pretrained(card).values():
        if is_class_name(name):
            raise UserError(
                f"--bundle copies a backbone's files, and {name} is a class. Leave the flag out, and "
                "hand its module over with the model."
            )


def with_bundle(contents: Contents, old: SavedModel, bundle: bool) -> Contents:
    """`contents` with the bundle of `old`, or with a new one if that has none and `bundle` is set."""
    others = ((name, data) for name, data in contents.files if not name.startswith(_FOLDERS))
    return Contents(contents.card, chain(others, _bundle_files(old, bundle)))


def _bundle_files(old: SavedModel, bundle: bool) -> Iterator[tuple[str, bytes]]:
    for folder, (name, revision) in _pretrained(old.card).items():
        if kept := _bundled(old.card, folder):
            yield from ((file, old.read(file)) for file in kept)
        elif bundle and name != PIXELS:
            check_revision(name, revision)
            files: list[Path] = model_files(ModelRef(name, revision, False, None))
            yield from ((folder + file.name, file.read_bytes()) for file in files)


def _pretrained(card: Card) -> dict[str, tuple[str, str]]:
    """By their folders in a bundle, the name and revision of each model that predicting needs."""
    of_objects = card.objects.models.items() if card.objects else ()
    others = {f"{role}/": (own.name, own.revision) for role, own in of_objects if f"{role}/" in _FOLDERS}
    return {"backbone/": (card.backbone.name, card.revision), **others}


def _bundled(card: Card, folder: str) -> list[str]:
    return [name for name in card.files or () if name.startswith(folder)]
