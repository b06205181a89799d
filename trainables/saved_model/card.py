"""A saved model's card, `model.json`: all that it takes to use and teach the model outside its run folder."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from datagen.common.records import Config, Json
from datagen.features.backbones.loading import Precision
from datagen.features.backbones.spec import PIXELS, Backbone
from datagen.features.objects.spec import PinnedObjects
from datagen.features.texts import Prompts
from datagen.files.greys import GreyScale
from datagen.files.images import Preprocessing
from datagen.protocol.source import Kind
from trainables.evaluation.calibration import Calibration
from trainables.training.stream_plan import Shots

FORMAT = 4
CARD = "model.json"

Revision = Annotated[str, Field(pattern=r"^\w+$")]
"""It becomes part of a path."""
Code = list[int | str]
"""The version of each built-in class or module, and then the hash of any code of a user's."""


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TextModel(_Section):
    name: str
    revision: Revision


class Division(_Section):
    """How a class's training images were chosen from all of its images, where a model lacks their digests."""

    data: Config = {}
    """The keys of `data` that were set."""
    all_images: bool = False
    shots: Shots | None = None


class Learning(_Section):
    """What lets a model go on where its training ended."""

    data: Config = {}
    """The keys of `data` by which its own data was divided, and by which new data is."""
    divisions: dict[str, Division] = {}
    """By title, the classes without digests that were divided in some other way."""
    group: str | None = None
    """`data.columns.group`"""
    labelling: Config = {}
    """The keys of `data` that were set for data with concept labels of its own."""
    shots: Shots | None = None
    flipped: tuple[float, int] = (0, 0)
    subset: list[str] | None = None
    """The concepts that `concepts.subset` left."""
    shuffled: bool = False
    """Whether `concepts.shuffle` was set."""
    validation_stride: int | None = Field(None, ge=1)
    """It keeps one in so many validation images of each class. None if it keeps none."""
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
    """None if it did not record this. It then cannot learn."""
    parent: str | None = None
    """For a model that was made from another: a key of that one's files."""


class Card(Origin):
    format: int = FORMAT
    method: str
    config: Config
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
    """None if it was never calibrated."""
    teachable: bool = True
    """False for a copy that has only what predicting needs."""
    lacked_old_images: bool = False
    """Whether it was taught without all its earlier training images, which `Method.analyse` is fitted on."""
    files: dict[str, str] | None = None
    """The SHA-256 of each other file. None if it has no checksums."""

    def as_json(self) -> Json:
        """Without the sections that it lacks."""
        return {key: value for key, value in self.model_dump(mode="json").items() if value is not None}
