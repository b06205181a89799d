"""A saved model's card, `model.json`: all that it takes to use and teach the model outside its run folder."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from datagen.features.backbones.loading import Precision
from datagen.features.backbones.spec import PIXELS, Backbone
from datagen.features.objects.spec import RELEASED_PLAIN, PinnedObjects
from datagen.features.texts import Prompts
from datagen.files.greys import GreyScale
from datagen.files.images import Preprocessing
from datagen.protocol.source import Kind
from datagen.storage.result import Result
from trainables.jobs.added_keys import with_added_keys
from trainables.metrics.calibration import Calibration
from trainables.training.stream_plan import Shots

FORMAT = 4
CARD = "model.json"

Revision = Annotated[str, Field(pattern=r"^\w+$")]
"""It becomes part of a path."""
Code = list[int | str]
"""The version of each built-in class or module, and then the hash of any code of a user's."""

_RELEASED_METHODS = {
    **{name: [1] for name in ("cem", "mc2", "mc2-plus", "grounded", "cbm", "label-free-cbm", "labo", "ncm")},
    **{name: [1] for name in ("ridge", "finetune", "fecam", "ranpac", "concil", "zero-shot")},
    **{"er": [1, 1], "der++": [1, 1, 1], "objects-rules": [2]},
}
_RELEASED_FINDERS = {"plain": [2]}
"""With `_RELEASED_METHODS`, what formats 1 and 2 were written with. They recorded nothing of a user's code."""


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TextModel(_Section):
    name: str
    revision: Revision


class Division(_Section):
    """How a class's training images were chosen from all of its images. Format 4 has their digests instead."""

    data: dict[str, Any] = {}
    """The keys of `data` that were set."""
    all_images: bool = False
    shots: Shots | None = None


class Learning(_Section):
    """What lets a model go on where its training ended."""

    data: dict[str, Any] = {}
    """The keys of `data` by which its own data was divided, and by which new data is."""
    divisions: dict[str, Division] = {}
    """By title, the classes that a model of format 2 or 3 had divided in some other way."""
    group: str | None = None
    """`data.columns.group`"""
    labelling: dict[str, Any] = {}
    """The keys of `data` that were set for data with concept labels of its own."""
    shots: Shots | None = None
    flipped: tuple[float, int] = (0, 0)
    subset: list[str] | None = None
    """The concepts that `concepts.subset` left."""
    shuffled: bool = False
    """Whether `concepts.shuffle` was set."""
    validation_stride: int | None = Field(None, ge=1)
    """It keeps one in so many validation images of each class. None if it began in an earlier format."""
    prompts: Prompts = Prompts()
    joint: bool = False
    folds: int | None = None
    """Set for a model that trained on all but one fold."""
    next_group: int = 0
    """The number of the next class or task, from which the ids of its samples follow."""
    seed: int = 0
    tasks: list[list[tuple[str, str]]] = []
    """The name and domain of each group of each task."""
    given_concepts: list[str] | None = None


class Versions(_Section):
    """Of the code that the model was trained with. None where it has no such part, or did not record it."""

    method: Code | None
    features: Code
    finder: Code | None = None
    text: Code | None = None


class Origin(_Section):
    """The part of a card that is known before training."""

    experiment: str = ""
    arm: str = ""
    seed: int = 0
    """The number of the final run."""
    backbone: Backbone = Backbone(name=PIXELS)
    revision: Revision = PIXELS
    preprocessing: Preprocessing = Preprocessing(224)
    greys: GreyScale | None = None
    """Black and white, for greys of more than 8 bits. None if it has learned from no such image."""
    precision: Precision = "float32"
    objects: PinnedObjects | None = None
    text: TextModel | None = None
    learning: Learning | None = Learning()
    """None for a model of format 1."""
    parent: str | None = None
    """For a model that was made from another: a key of that one's files."""


class Card(Origin):
    format: int = FORMAT
    method: str
    config: dict[str, Any]
    versions: Versions
    shapes: dict[str, tuple[int, ...]]
    kind: Kind
    outputs: list[str]
    added_outputs: list[str] = []
    """Those of rules that a user wrote."""
    concepts: list[str]
    """Those that it was given."""
    concept_names: list[str]
    """Of a prediction's concepts, whether given or discovered."""
    concept_likeness: list[str]
    true_concepts: list[str]
    artefacts: list[str] = []
    calibration: Calibration | None = None
    """None for a model of format 1 or 2."""
    teachable: bool = True
    """False for a copy that has only what predicting needs."""
    lacked_old_images: bool = False
    """Whether it was taught without all its earlier training images, which `Method.analyse` is fitted on."""
    files: dict[str, str] | None = None
    """The SHA-256 of each other file. None for a model of format 1."""

    def as_json(self) -> dict[str, Any]:
        """Without the sections that it lacks."""
        return {key: value for key, value in self.model_dump(mode="json").items() if value is not None}


def parse_card(stored: dict[str, Any]) -> Card:
    """From the JSON of any format so far. Its checksum is not looked at."""
    content = {key: value for key, value in stored.items() if key != "checksum"}
    if content["format"] < 3:
        content = _as_format_3(content)
    if content["format"] < 4:
        content = _as_format_4(content)
    return Card.model_validate(content)


def stored_card(final_run: Result) -> Card:
    return parse_card(json.loads(final_run.read(f"model/{CARD}")))


def _as_format_3(card: dict[str, Any]) -> dict[str, Any]:
    """From format 1 or 2."""
    versions = {
        "method": _RELEASED_METHODS.get(card["method"]),
        "features": [1, 1],
        "finder": _RELEASED_FINDERS.get(card["objects"]["finder"]) if "objects" in card else None,
        "text": [1, 1] if "text" in card else None,
    }
    learning = dict(card["learning"]) if "learning" in card else None
    if learning:
        learning["divisions"] = {title: {"all_images": True} for title in learning.pop("all_images", ())}
    if card.get("objects", {}).get("finder") == "plain":
        card = {**card, "objects": {**card["objects"], "finder": RELEASED_PLAIN}}
    return {**card, "format": 3, "versions": versions, "learning": learning}


def _as_format_4(card: dict[str, Any]) -> dict[str, Any]:
    """From format 3. Where a default has changed since, this is the place to spell out the old one."""
    card = {**card, "config": with_added_keys(card["method"], card["config"]), "format": 4}
    card["greys"] = "by image"
    card["backbone"] = {**card["backbone"], "crop": not card["backbone"].get("processor")}
    if learning := card.get("learning"):
        limits = (division.get("shots") for division in learning.get("divisions", {}).values())
        card["learning"] = {**learning, "shots": next(filter(None, limits), None)}
    return card
