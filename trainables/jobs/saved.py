"""A model folder, read with distrust: it may be damaged, or come from a stranger."""

import copy
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.folder import Folder
from trainables.jobs.card import CARD, FORMAT, Card, parse_card
from trainables.jobs.digests import DIGESTS, Digests
from trainables.jobs.exemplars import EXEMPLARS, VALIDATION
from trainables.jobs.export import VOCABULARY, VOCABULARY_TENSORS, Contents, method_files
from trainables.jobs.familiarity import FAMILIARITY, Familiarity
from trainables.jobs.registry import build_method
from trainables.jobs.state import MOMENTS, WEIGHTS, drop_learning_state, load_state
from trainables.method import Method, Vocabulary
from trainables.training.scenarios import SCENARIOS

_SINCE_FORMAT_2 = {"files", "learning", "artefacts", "objects", "versions"}
"""A card with any of these was written with a checksum."""
_ONLY_FOR_LEARNING = (EXEMPLARS, VALIDATION, MOMENTS)


@dataclass(frozen=True)
class SavedModel:
    """A model as it was after its last task."""

    method: Method
    vocabulary: Vocabulary
    card: Card
    folder: Folder

    @property
    def key(self) -> str:
        """It changes with any of the model's files."""
        return content_key(self.card.as_json())

    def read(self, name: str) -> bytes:
        return _read(self.folder, self.card, name)

    def familiarity(self) -> Familiarity | None:
        """None for a model of format 1 or 2, of binary tasks, or without pooled features."""
        if FAMILIARITY not in (self.card.files or ()):
            return None
        with _explaining_damage(self.folder / FAMILIARITY):
            return Familiarity.from_bytes(self.read(FAMILIARITY))

    def digests(self) -> Digests:
        """Classes and tasks that were learned before format 4 have none."""
        if DIGESTS not in (self.card.files or ()):
            return Digests.of_rows([])
        with _explaining_damage(self.folder / DIGESTS):
            return Digests.from_bytes(self.read(DIGESTS))

    def probabilities(self, logits: Tensor) -> Tensor:
        """[n, outputs] Calibrated, where the model is."""
        if self.card.calibration and len(logits):
            logits = logits.new_tensor(self.card.calibration.scaled(logits.numpy()))
        return SCENARIOS[self.card.kind].probabilities(logits)

    def contents(self, card: Card) -> Contents:
        """The method as it is now, with `card`, and the other files as they were stored.

        Unless `card` is teachable, all that only learning needs is left out.
        """
        method = self.method
        if self.card.teachable and not card.teachable:
            drop_learning_state(method := copy.deepcopy(method))
        left_out = () if card.teachable else _ONLY_FOR_LEARNING

        def files() -> Iterator[tuple[str, bytes]]:
            yield from (own := method_files(method, self.vocabulary)).items()
            others = (name for name in self.card.files or () if name not in own)
            yield from ((name, self.read(name)) for name in others if not name.startswith(left_out))

        return Contents(card, files())


def check_teachable(saved: SavedModel) -> None:
    if not saved.card.teachable:
        raise UserError(
            f"{saved.folder} has only what predicting needs, so it cannot learn or forget. Start from the model "
            "that it was copied from, or save that one with --teachable (in Python, teachable=True)."
        )


def read_card(folder: Folder) -> Card:
    """It imports nothing that the card names."""
    with _explaining_damage(folder / CARD):
        stored = json.loads(_read_inside(folder, CARD))
        if stored["format"] > FORMAT:
            raise UserError(
                f"{folder / CARD} has format {stored['format']}. Upgrade concept-orchestrator to read it."
            )
        _check_seal(stored)
        try:
            return parse_card(stored)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}") from None


def _check_seal(stored: dict[str, Any]) -> None:
    """It also takes the checksum out."""
    checksum = stored.pop("checksum", None)
    if stored["format"] == 1 and checksum is None and not _SINCE_FORMAT_2 & stored.keys():
        return
    if checksum is None or not isinstance(stored.get("files"), dict):
        raise ValueError("it has lost its checksums")
    if checksum != content_key(stored):
        raise ValueError("it does not match its checksum")


def read_model(folder: Folder, card: Card | None = None) -> SavedModel:
    """It imports the card's method."""
    card = card or read_card(folder)
    with _explaining_damage(folder / CARD):
        method = build_method(card.method, card.config, card.shapes, seed=0)
    with _explaining_damage(folder / WEIGHTS):
        tensors = load(_read(folder, card, WEIGHTS))
        known = {name: tensors.pop(VOCABULARY + name, None) for name in VOCABULARY_TENSORS}
        kind, words = SCENARIOS[card.kind].kind, card.objects.named if card.objects else {}
        vocabulary = Vocabulary(kind, tuple(card.outputs), tuple(card.concepts), **known, object_words=words)
        method.grow(vocabulary)
        if not card.teachable:
            drop_learning_state(method)
        load_state(method, tensors, card.artefacts, lambda name: _read(folder, card, name))
    return SavedModel(method.eval(), vocabulary, card, folder)


def _read(folder: Folder, card: Card, name: str) -> bytes:
    if card.files is not None and name not in card.files:
        raise _not_whole(folder / CARD, f"has no checksum for {name}")
    data = _read_inside(folder, name)
    if card.files is not None and card.files[name] != hashlib.sha256(data).hexdigest():
        raise _not_whole(folder / name, "is damaged: it does not match its checksum")
    return data


def _read_inside(folder: Folder, name: str) -> bytes:
    if ".." in name.split("/"):
        raise _not_whole(folder / CARD, f"names {name}, which lies outside the folder")
    try:
        if folder.is_local:
            file = (folder / name).local_path.resolve(strict=True)
            if not (file.is_relative_to(folder.local_path.resolve()) and file.is_file()):
                raise UserError(
                    f"{folder / name} is a link that leads out of the model, or no plain file, so it is not "
                    "read. If the links are your own, copy the folder with `cp -rL`."
                )
        return folder.read(name)
    except (OSError, RuntimeError):  # The latter is a loop of links.
        raise _not_whole(folder / name, "is missing") from None


@contextmanager
def _explaining_damage(file: Folder) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise _not_whole(file, f"is damaged ({error})") from None


def _not_whole(file: Folder, problem: str) -> UserError:
    return UserError(f"{file} {problem}, so this is no whole model. Copy the whole folder again.")
