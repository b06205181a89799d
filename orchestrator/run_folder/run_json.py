"""The record in `run.json`: what each arm is, what it ran with, and where its results lie."""

import json
from typing import Any, Literal

from pydantic import ConfigDict

from datagen.common.records import Config, Record
from datagen.protocol.source import Kind
from orchestrator.run_folder.data_card import DataCard

FORMAT = 3
STAGES = ("data", "features", "search", "final", "report")


class _Section(Record):
    """A section of an arm's settings. Its fields are those that readers of a run use. It keeps the others."""

    model_config = ConfigDict(extra="allow")


class BackboneSettings(_Section):
    name: str
    processor: bool
    tune: int


class DataSettings(_Section):
    source: str
    shots: int | None
    folds: int | None
    blurry: float = 0
    one_pass: int | None = None


class ConceptSettings(_Section):
    shuffle: int | None


class SearchSettings(_Section):
    tasks: int | None
    seeds: int = 1


class Published(_Section):
    """An arm's `paper` section, with a key for each published figure."""

    source: str
    """The paper and its table."""

    def figure(self, metric: str) -> float | None:
        return (self.model_extra or {}).get(metric)


class ArmSettings(_Section):
    method: str
    setting: Literal["continual", "joint"]
    seeds: int
    first_seed: int = 0
    backbone: BackboneSettings
    objects: Config | None
    data: DataSettings
    concepts: ConceptSettings
    search: SearchSettings
    fixed: Config
    show_validation: bool
    paper: Published | None


class Range(Record):
    """A searched key that is no list of choices."""

    low: int | float
    """Its lowest value."""
    high: int | float
    """Its highest value."""
    log: bool
    """Whether it is drawn on a logarithmic scale."""
    whole: bool
    """Whether it holds whole numbers only."""


SearchSpace = dict[str, list[Any] | Range]


class Varied(Record):
    """What makes an arm one repeat of an arm with `vary`."""

    family: str
    """The name of that arm."""
    values: Config
    """This repeat's value of each varied key."""

    @property
    def name(self) -> str:
        return " ".join([self.family, *(f"{key}={shown(value)}" for key, value in self.values.items())])


def shown(value: Any) -> str:
    """A varied value, as it stands in an arm's name."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)


class CodeVersions(Record):
    """All that changes an arm's numbers, and that a user does not set. A user's own code stands as a hash."""

    loop: int
    """The version of the training loop."""
    method: list[int | str] | None
    """The version of the method, and of those that it is built on."""
    features: list[int | str]
    """The versions of the cache, the backbones and any object finder."""
    text: list[int | str] | None
    """The versions of the text features."""
    precision: str
    """The precision of training."""
    metric: str | None = None
    """The hash of a user's `search.metric`."""


class ArmDescription(Record):
    identity: Config
    """All that a user can change and that changes a number, by dotted key."""
    code: CodeVersions | None
    """The versions of the code. It is null where they are not known, and a sweep then runs the arm again."""
    spec: ArmSettings
    """All its [keys](keys.md)."""
    space: SearchSpace
    """For each searched key, its choices or its range."""
    varied: Varied | None
    """Its place among the repeats of an arm with `vary`."""
    winner: str | None = None
    """The arm that its `from` names."""
    backbone_parameters: int | None = None
    """How many its pretrained backbone has."""
    kind: Kind
    """What the data holds."""
    tasks: list[list[str]]
    """The names in each task, in the order of learning."""
    true_concepts: list[str]
    """The names of the data's own concepts."""
    true_rules: list[str | None] | None
    """Each task's rule, where the data has one."""


class Storage(Record):
    """Where an arm's results lie within its folder."""

    key: str
    """It stands for the arm in the names of its trials and final runs."""
    keyed: list[str]
    """The keys of a config whose values those names depend on too."""
    search: int = 0
    """The generation in which the search last began anew."""
    final: int = 0
    """The same for the final runs."""


class Replacing(Record):
    """What an arm that is computed again will take the place of."""

    stage: str
    """The first stage that is run again."""
    paths: list[str]
    """What is deleted from the arm's folder once the new results are whole."""


class ArmRecord(ArmDescription):
    """An arm in `run.json`."""

    format: int = FORMAT
    """That of the `run.json` in which a sweep last checked the arm."""
    stored: Storage
    """Where its results lie."""
    replaces: Replacing | None = None
    """Set while it waits under `replacements`."""
    notes: list[str] = []
    """The caveats that its table prints."""
    data_notes: list[str] = []
    """What its data source had to say."""
    card: DataCard | None = None
    """What was read, once the data stage is done."""


class ArmProvenance(Record):
    """What one arm's numbers depend on."""

    data: str
    """The key of its data in the cache."""
    models: dict[str, str]
    """The revision of each pretrained model."""
    precision: dict[str, str]
    """That of its `features` and of its `training`."""
    resources: dict[str, int | float]
    """The workers, CPUs and GPUs of one run."""


class Provenance(Record):
    """What the results were made with."""

    packages: dict[str, str | None]
    """The versions of Python and of the main packages."""
    commit: str | None
    """That of this project's code."""
    hardware: dict[str, str | int | float]
    """The platform, the processor, and the numbers of CPUs, GPUs and nodes."""
    arms: dict[str, ArmProvenance] = {}
    """What differs between arms."""


class SweepRecord(Record):
    """The file `run.json`."""

    format: int = FORMAT
    """The version of this file's [format](run-folder.md#formats)."""
    experiment: str
    """Its name."""
    description: str = ""
    """Its description."""
    command: str | None = None
    """A command that gives the same numbers."""
    arms: dict[str, ArmRecord] = {}
    """By name."""
    replacements: dict[str, ArmRecord] = {}
    """Arms that are being computed again. Each takes its namesake's place once it is whole."""
    timings: dict[str, float] = dict.fromkeys(STAGES, 0.0)
    """Each stage's seconds, summed over commands."""
    provenance: Provenance = Provenance(packages={}, commit=None, hardware={})
    """The versions and the hardware."""
