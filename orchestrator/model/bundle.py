"""The copy of its backbone that a model may carry, so that it needs no hub."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from datagen.common.errors import UserError
from datagen.features.backbones.hub import ModelRef, check_revision, is_class_name, model_files
from datagen.features.backbones.spec import PIXELS, Backbone
from datagen.storage.folder import Folder
from trainables.jobs.card import Card
from trainables.jobs.export import Contents
from trainables.jobs.saved import SavedModel

BUNDLE = "backbone/"


class BackboneFiles:
    """Where a model's backbone is loaded from: its bundle if it has one, and else where its card says."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._copy: TemporaryDirectory[str] | None = None

    def backbone(self) -> Backbone:
        card = self._saved.card
        return card.backbone.model_copy(update={"name": self.name_for(card.backbone.name, card.revision)})

    def name_for(self, name: str, revision: str) -> str:
        """What to load in place of the model `name`. An image-text backbone also serves as the text encoder."""
        card = self._saved.card
        if not _bundled(card) or (name, revision) != (card.backbone.name, card.revision):
            check_revision(name, revision)
            return name
        if self._copy is None:  # Libraries read whatever a folder holds, so they get the checked files alone.
            copy = TemporaryDirectory(prefix="backbone-")
            for file in _bundled(card):
                Folder(copy.name).write(file.removeprefix(BUNDLE), self._saved.read(file))
            self._copy = copy
        return self._copy.name


def check_can_bundle(card: Card) -> None:
    if is_class_name(card.backbone.name):
        raise UserError(
            f"--bundle copies a backbone's files, and {card.backbone.name} is a class. Leave the flag out, and "
            "hand its module over with the model."
        )


def with_bundle(contents: Contents, old: SavedModel, bundle: bool) -> Contents:
    """`contents` with the bundle of `old`, or with a new one if that has none and `bundle` is set."""
    others = ((name, data) for name, data in contents.files if not name.startswith(BUNDLE))
    return Contents(contents.card, chain(others, _backbone_files(old, bundle)))


def _backbone_files(old: SavedModel, bundle: bool) -> Iterator[tuple[str, bytes]]:
    card, name = old.card, old.card.backbone.name
    if kept := _bundled(card):
        yield from ((file, old.read(file)) for file in kept)
    elif bundle and name != PIXELS:
        check_revision(name, card.revision)
        files: list[Path] = model_files(ModelRef(name, card.revision, False, None))
        yield from ((BUNDLE + file.name, file.read_bytes()) for file in files)


def _bundled(card: Card) -> list[str]:
    return [name for name in card.files or () if name.startswith(BUNDLE)]
