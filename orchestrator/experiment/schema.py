"""The keys of an experiment file, and which sources read them. An arm's key at the top is for all arms."""

import inspect
from collections.abc import Set
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from datagen.common.errors import UserError
from datagen.common.plugins import load, locate
from datagen.common.records import Config
from datagen.concepts.spec import Concepts
from datagen.features.backbones.spec import Backbone
from datagen.features.objects.spec import Objects
from datagen.features.teacher import Teacher
from datagen.features.texts import Prompts
from datagen.manifest.settings import SplitsFrom
from datagen.tables.settings import Columns, Names, SplitWords
from trainables.evaluation.sheet import LOWER_IS_BETTER

SIZES = {"seed", "train_size", "val_size", "test_size"}
_ALL = {"source", "order"}
STREAMS = ("blurry", "one_pass")
"""With these a class arrives in parts, which a method must be made for."""
PROTOCOL = {"first", "step", "reorder", "shots", "shots_in", "folds", *STREAMS}
"""With `experiences` and `order`, these make a stream of stored classes. No source sees them."""
_PHOTOS = _ALL | SIZES | PROTOCOL | {"path", "experiences", "classes", "val_fraction"}
CONCEPT_KEYS = {"attribute_threshold", "image_concepts", "blank", "held_out"}
DIVISION = SIZES | {"val_fraction", "test_fraction", "top"}
"""What a saved model remembers, to divide new data as its own was."""
FOLDER_KEYS = {"layout", "top", "ignore", "tables", "listed_only", "columns", "splits", "splits_from"}
_SOURCE_KEYS = {
    "kandy": _ALL | SIZES | {"path", "curriculum", "config", "tasks", "flipped"},
    "cifar100": _PHOTOS | {"columns"},
    "cub200": _PHOTOS | CONCEPT_KEYS | {"columns"},
    "imagenet100": _PHOTOS | CONCEPT_KEYS | {"test_fraction", "columns"},
    "clevr-hans": _PHOTOS - {"val_fraction"},
    "folder": _PHOTOS | CONCEPT_KEYS | FOLDER_KEYS | {"test_fraction"},
}

_Value = Annotated[str, Field(coerce_numbers_to_str=True)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Data(Section):
    """Where the samples come from, and how they form a stream."""

    source: str = Field(
        "kandy",
        description="`kandy`, `cifar100`, `cub200`, `imagenet100`, `clevr-hans`, `folder`, or one of your own.",
    )
    path: str | None = Field(
        None,
        description="A folder, a table, a file of arrays, `hf:NAME` or `torchvision:NAME`, as in `--data`.",
    )
    seed: NonNegativeInt = Field(0, description="The seed that draws the scenes, or splits the photographs.")
    order: Literal["given", "pycil"] | NonNegativeInt | list[int] | list[str] = Field(
        "given",
        description="The order of tasks or classes: `given`, `pycil`, a seed, or their numbers or names.",
    )
    reorder: bool = Field(
        False, description="For photographs: every seed but the first has an order of its own."
    )
    train_size: Annotated[int, Field(ge=2)] | None = Field(
        None, description="Training samples a task or class."
    )
    val_size: PositiveInt | None = Field(None, description="Validation samples a task or class.")
    test_size: PositiveInt | None = Field(None, description="Test samples a task or class.")
    curriculum: str | None = Field(None, description="For `kandy`: `kandy1`, `kandy2` or a curriculum file.")
    config: str | None = Field(None, description="For `kandy`: a KANDY config file.")
    tasks: PositiveInt | None = Field(None, description="For `kandy`: keep only the first tasks.")
    flipped: float = Field(0, ge=0, le=0.5, description="For `kandy`: the share of training labels to flip.")
    classes: Annotated[int, Field(ge=2)] | None = Field(
        None, description="For photographs: keep the first classes."
    )
    experiences: PositiveInt | Annotated[list[PositiveInt], Field(min_length=1)] | None = Field(
        None,
        description="For photographs: how many parts the classes arrive in (by default up to 5), or their sizes.",
    )
    first: NonNegativeInt | None = Field(
        None, description="With `step`: the classes of the first experience, the 50 of B50 Inc10."
    )
    step: PositiveInt | None = Field(
        None, description="In place of `experiences`: the classes of each, the 10 of B50 Inc10."
    )
    shots: PositiveInt | None = Field(
        None,
        description="For photographs: so many training and validation images a class, drawn anew for each seed.",
    )
    shots_in: Literal["later", "all"] = Field(
        "later", description="Whether `shots` holds after the first experience, or in all."
    )
    folds: Annotated[int, Field(ge=2, le=100)] | None = Field(
        None,
        description="For photographs: test on each of so many parts of the training and test images in turn.",
    )
    blurry: float = Field(
        0,
        ge=0,
        lt=1,
        description="For photographs: the share of each class's training images that arrive in other experiences.",
    )
    one_pass: PositiveInt | None = Field(
        None, description="For photographs: the method gets each image once, in steps of so many."
    )
    val_fraction: float = Field(0.1, gt=0, lt=1, description="For photographs: the share of train held out.")
    test_fraction: float = Field(
        0.2, gt=0, lt=1, description="For a folder without splits: the share for test."
    )
    attribute_threshold: float = Field(
        0,
        ge=0,
        lt=100,
        description="For `cub200` or `image_concepts`: a class has those above this percentage.",
    )
    image_concepts: bool | Annotated[str, Field(min_length=1)] = Field(
        False, description="A table of each image's concepts, or `true` for the data set's own."
    )
    blank: Literal["auto", "no", "unknown"] = Field(
        "auto",
        description="An empty cell of an image's concept. `auto` is unknown if the table has a word for no.",
    )
    held_out: list[Annotated[dict[str, _Value], Field(min_length=1)]] = Field(
        [], description="Combinations such as `{colour: red, shape: oval}`, which only test images may have."
    )
    layout: Names = Field(
        None,
        description=(
            "For a folder: what its levels are, as in `{split}/images/{label}/*`. Of several, the first that "
            "fits."
        ),
    )
    columns: Columns = Columns()
    splits: SplitWords = SplitWords()
    splits_from: SplitsFrom = Field(
        "auto",
        description="`tables` lets a table overrule a folder's split, and `seed` draws all splits anew.",
    )
    listed_only: bool | None = Field(
        None, description="For a folder whose tables list only some images: whether to leave the others out."
    )
    ignore: Names = Field(
        None,
        description="For a folder: images to leave out, by their folder's name or a pattern such as `*_mask.png`.",
    )
    tables: Names = Field(
        None,
        description="For a folder: the tables in it to read. By default, all that name its images.",
    )
    top: Literal["auto", "classes", "domains"] = Field(
        "auto", description="For a folder: what its top folders are. `domains` reads DOMAIN/CLASS/image."
    )
    options: Config = Field({}, description="For a source of your own: its constructor's keywords.")

    @field_validator("layout", mode="before")
    @classmethod
    def _check_is_quoted(cls, value: Any) -> Any:
        if isinstance(value, dict):
            raise ValueError('YAML reads its braces as a map, so put it in quotes, as in "{label}/*"')
        return value

    @model_validator(mode="after")
    def _check_protocol(self) -> Self:
        if self.step and self.experiences:
            raise ValueError("`step` and `experiences` both divide the classes. Set one of them to null")
        if self.first is not None and not self.step:
            raise ValueError("`first` needs `step`, the size of the later experiences")
        if self.shots_in == "all" and not self.shots:
            raise ValueError("`shots_in` needs `shots`, the number of images a class")
        if self.folds and (self.shots or self.held_out):
            raise ValueError("`folds` moves images between splits, so it goes without `shots` and `held_out`")
        return self


class Search(Section):
    """How an arm's `space` is searched."""

    tasks: PositiveInt | None = Field(
        None,
        description="A continual trial sees this many tasks from the start. The default is a third, or 2.",
    )
    sampler: Literal["grid", "tpe"] | None = Field(
        None,
        description="The default is `grid`, or `tpe` when the space has a range. "
        "`tpe` starts with the fixed values and five random points.",
    )
    trials: PositiveInt | None = Field(None, description="The default is the whole grid, or 16 for `tpe`.")
    seeds: PositiveInt = Field(1, le=1000, description="Runs in each trial. Its score is their mean.")
    wave: PositiveInt = Field(
        4, description="Trials proposed together, for `tpe` or `prune`. Raise it on a large cluster."
    )
    prune: bool = Field(False, description="Stop a trial that falls under the median of earlier waves.")
    metric: str = Field(
        "val_accuracy",
        description="What trials are compared by, on validation data: a metric's name in `results.json`, "
        "such as `avg_forgetting`, or your own as `module:function`.",
    )
    mode: Literal["max", "min"] | None = Field(
        None, description="Whether the highest or the lowest `metric` wins. Your own metric needs it."
    )

    @model_validator(mode="after")
    def _check_metric(self) -> Self:
        if ":" in self.metric and not self.mode:
            raise ValueError("your own `metric` needs `search.mode`: `max` if higher is better, else `min`")
        if self.metric == "val_accuracy" and self.mode == "min":
            raise ValueError("`mode: min` would choose the least accurate trial. Name a `search.metric`")
        if self.metric != "val_accuracy" and self.prune:
            raise ValueError("`prune` goes by the validation accuracy. Remove it, or `search.metric`")
        return self

    @property
    def lowest_wins(self) -> bool:
        return self.mode == "min" if self.mode else self.metric in LOWER_IS_BETTER


class Range(Section):
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = Field(False, description="Sample uniformly in the logarithm.")

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be less than `high`")
        if self.log and self.low <= 0:
            raise ValueError("a `log` range needs `low` above 0")
        return self


class Paper(Section):
    """Published figures, to show beside ours."""

    source: str = Field(description="The paper and table, and how its data or models differ.")
    avg_accuracy: float | None = Field(None, ge=0, le=1, description="Its accuracy, as a share.")
    avg_accuracy_std: float | None = Field(None, ge=0, description="The standard deviation of that.")
    last_accuracy: float | None = Field(None, ge=0, le=1, description="Its last accuracy.")
    avg_incremental_accuracy: float | None = Field(None, ge=0, le=1, description="Its incremental accuracy.")
    avg_forgetting: float | None = Field(None, description="Its forgetting.")
    tas_published: float | None = Field(None, ge=0, le=1, description="Its task alignment score.")
    probe_accuracy: float | None = Field(None, ge=0, le=1, description="The accuracy of its probe.")
    backbone: str | None = Field(
        None, description="The paper's image encoder. A table says when ours differs."
    )
    text: str | None = Field(None, description="The paper's text encoder.")


class Arm(Section):
    """One method in one setting. It is searched, and then tested, on its own."""

    method: str = Field(description="A built-in method, an entry point, or `package.module:Name`.")
    backbone: Backbone
    objects: Objects | None = None
    setting: Literal["continual", "joint"] = Field(
        "continual", description="`joint` learns all tasks at once."
    )
    data: Data = Data()
    text: str = Field(
        "google-bert/bert-base-uncased", description="The text encoder, for a method that reads text."
    )
    teacher: Teacher | None = None
    prompts: Prompts = Prompts()
    concepts: Concepts = Concepts()
    fixed: Config = Field({}, description="Values of the method's keys.")
    space: Config = Field({}, description="For each searched key, a list of choices or a range.")
    search: Search = Search()
    seed: NonNegativeInt = Field(0, description="The seed of the whole sweep, apart from its data.")
    seeds: PositiveInt = Field(5, le=10_000, description="How many final runs the best config gets.")
    first_seed: NonNegativeInt = Field(
        0,
        le=1_000_000,
        description="The number of the first of those. Sweeps that start at others can be joined.",
    )
    workers: PositiveInt = Field(1, description="Data-parallel workers for each run.")
    cpus: PositiveInt = Field(1, description="Threads for each worker.")
    gpus: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Each worker's share of a GPU. The default is 0.25 for a small head, 1 for a long run, "
        "and 0 for a method that gains nothing from one.",
    )
    stack: PositiveInt | None = Field(
        None,
        le=64,
        description="How many seeds of a CEM train as one. The default is 8 on a GPU, else 1.",
    )
    timeout: float | None = Field(
        None, gt=0, description="End the arm when one of its runs finishes no task in so many seconds."
    )
    precision: Literal["auto", "float32", "bfloat16", "int8"] = Field(
        "auto",
        description="Of the backbone, and of training on a GPU. `auto` follows the hardware. `int8` rounds a "
        "frozen backbone's linear layers, which saves half of a transformer's time on a CPU with AVX2.",
    )
    metrics: list[str] = Field(
        [], description="Your own, each as `module:function`. Adding one retrains nothing."
    )
    track: Literal["mlflow", "wandb"] | None = Field(
        None, description="Also send each trial and seed to `mlflow` or `wandb`."
    )
    show_validation: bool = Field(
        False, description="Put the validation accuracy beside the test's in the table."
    )
    paper: Paper | None = None
    skip: bool = Field(False, description="Leave the arm out unless `--arm` names it.")
    note: str = Field("", description="A sentence to show under the results table.")

    def without_paper(self, why: str) -> Self:
        """Without published figures, and with a note where it had any. The paper's encoders are still compared."""
        if not self.paper or not self.paper.model_dump(
            exclude={"source", "backbone", "text"}, exclude_none=True
        ):
            return self
        paper = Paper(source=self.paper.source, backbone=self.paper.backbone, text=self.paper.text)
        note = f"{self.note} The paper's figure is left out: {why}.".strip()
        return self.model_copy(update={"paper": paper, "note": note})


def keys_read_by(source: str) -> Set[str]:
    """A user's source reads `options`, and the keys that its constructor names."""
    if source in _SOURCE_KEYS:
        return _SOURCE_KEYS[source]
    return {*_ALL, *PROTOCOL, "experiences", "options", *inspect.signature(own_source(source)).parameters}


def own_source(name: str) -> type:
    cls = load(locate(name, dict.fromkeys(_SOURCE_KEYS, ""), "source"))
    if not all(hasattr(cls, method) for method in ("describe", "read_group")):
        raise UserError(f"{name!r} is no data source. Give it `describe` and `read_group`.")
    return cls
