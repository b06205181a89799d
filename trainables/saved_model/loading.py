"""A model folder, read with distrust: it may be damaged, or come from a stranger."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.records import Json
from datagen.storage.folder import Folder
from trainables.method import Method
from trainables.registry import build_method
from trainables.saved_model.card import CARD, FORMAT, Card
from trainables.saved_model.digests import DIGESTS, Digests
from trainables.saved_model.exemplars import EXEMPLARS, VALIDATION
from trainables.saved_model.familiarity import FAMILIARITY, Familiarity
from trainables.saved_model.state import MOMENTS, WEIGHTS, drop_learning_state, load_state
from trainables.saved_model.writing import VOCABULARY, VOCABULARY_TENSORS, Contents, method_files
from trainables.task import Vocabulary
from trainables.training.scenarios import SCENARIOS

_ONLY_FOR_LEARNING = (EXEMPLARS, VALIDATION, MOMENTS)


@dataclass(frozen=True)
class ModelFiles:
    """The files of a model's folder, each checked against its card."""

    folder: Folder
    card: Card

    def read(self, name: str) -> bytes:
        sums = self.card.files
        if sums is not None and name not in sums:
            raise _not_whole(self.folder / CARD, f"has no checksum for {name}")
        data = _read_inside(self.folder, name)
        if sums is not None and sums[name] != hashlib.sha256(data).hexdigest():
            raise _not_whole(self.folder / name, "is damaged: it does not match its checksum")
        return data

    def load_into(self, method: Method, tensors: Mapping[str, Tensor]) -> None:
        load_state(method, tensors, self.card.artefacts, self.read)


@dataclass(frozen=True)
class SavedModel:
    """A model as it was after its last task."""

    method: Method
    vocabulary: Vocabulary
    files: ModelFiles

    @property
    def card(self) -> Card:
        return self.files.card

    @property
    def folder(self) -> Folder:
        return self.files.folder

    @property
    def key(self) -> str:
        """It changes with any of the model's files."""
        return content_key(self.card.as_json())

    def read(self, name: str) -> bytes:
        return self.files.read(name)

    def familiarity(self) -> Familiarity | None:
        """None for a model that stored none, as one of binary tasks or without pooled features does not."""
        if FAMILIARITY not in (self.card.files or ()):
            return None
        with _explaining_damage(self.folder / FAMILIARITY):
            return Familiarity.from_bytes(self.read(FAMILIARITY))

    def digests(self) -> Digests:
        """A model may lack those of some or all of its classes and tasks."""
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
            yield from (rewritten := method_files(method, self.vocabulary)).items()
            others = (name for name in self.card.files or () if name not in rewritten)
            yield from ((name, self.read(name)) for name in others if not name.startswith(left_out))

        return Contents(card, files())


def check_teachable(saved: SavedModel) -> None:
    if not saved.card.teachable:
        raise UserError(
            f"{saved.folder} has only what predicting needs, so it cannot learn or forget. Start from the model "
            "that it was copied from, or save that one with --teachable (in Python, teachable=True)."
        )


def unsealed(stored: Json) -> Json:
    """A card's JSON without its checksum, which must be right."""
    content = dict(stored)
    checksum = content.pop("checksum", None)
    if checksum is None or not isinstance(content.get("files"), dict):
        raise ValueError("it has lost its checksums")
    if checksum != content_key(content):
        raise ValueError("it does not match its checksum")
    return content


def read_card(folder: Folder, content_of: Callable[[Json], Json] = unsealed) -> Card:
    """It imports nothing that the card names."""
    with _explaining_damage(folder / CARD):
        stored = json.loads(_read_inside(folder, CARD))
        if stored["format"] > FORMAT:
            raise UserError(
                f"{folder / CARD} has format {stored['format']}. Upgrade concept-orchestrator to read it."
            )
        try:
            return Card.model_validate(content_of(stored))
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}") from None


def read_model(folder: Folder) -> SavedModel:
    """One that has just been written. `orchestrator.load_model` opens any other."""
    return model_from(ModelFiles(folder, read_card(folder)))


def model_from(files: ModelFiles) -> SavedModel:
    """It imports the card's method."""
    card = files.card
    with _explaining_damage(files.folder / CARD):
        method = build_method(card.method, card.config, card.shapes, seed=0)
    with _explaining_damage(files.folder / WEIGHTS):
        tensors = load(files.read(WEIGHTS))
        known = {name: tensors.pop(VOCABULARY + name, None) for name in VOCABULARY_TENSORS}
        kind, words = SCENARIOS[card.kind].kind, card.objects.named if card.objects else {}
        vocabulary = Vocabulary(kind, tuple(card.outputs), tuple(card.concepts), **known, object_words=words)
        method.grow(vocabulary)
        if not card.teachable:
            drop_learning_state(method)
        files.load_into(method, tensors)
    return SavedModel(method.eval(), vocabulary, files)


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
