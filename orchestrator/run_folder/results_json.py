"""The record in `results.json`: every number of a run."""

from typing import Literal

from datagen.common.records import Config, Record
from datagen.protocol.source import Kind
from orchestrator.run_folder.data_card import ShownCard
from orchestrator.run_folder.run_json import Provenance, Published, SearchSpace, Varied
from orchestrator.run_folder.search_json import Mode, OneSearch, TrialRecord
from trainables.evaluation.scores import Scores
from trainables.training.stream_plan import HeldOut

FORMAT = 1


class _FinalRun(Record):
    seed: int
    """The number of the final run. With folds, each seed has a run for each."""
    config: Config
    """What its search chose."""


class SeedResults(Scores, _FinalRun):
    """One final run that completed."""


class FailedSeed(_FinalRun):
    """One final run that diverged."""

    cause: str
    """What went wrong, and where."""


class Summary(Record):
    """One metric over the seeds for which it is defined."""

    mean: float | None
    """Their mean."""
    std: float | None
    """Their standard deviation, with n − 1."""
    n: int
    """How many they are."""
    reason: str | None = None
    """Why the mean or the deviation is null."""


class Difference(Record):
    """A mean difference."""

    difference: float
    """Its value."""
    interval: tuple[float, float] | None
    """Its 95% interval."""
    includes_zero: bool | None
    """Whether that reaches zero."""
    n: int
    """The number of seeds."""
    covers: list[str] | None = None
    """Whose chance the interval allows for: that of the `samples`, the `seeds` or both."""
    reason: str | None = None
    """Why there is no interval."""
    sample_interval: tuple[float, float] | None = None
    """With one seed, the interval that covers the samples alone."""


class Comparison(Record):
    """One arm minus another."""

    arm: str
    """The later arm."""
    versus: str
    """The earlier arm."""
    metrics: dict[str, Difference]
    """By metric."""
    differ_in: list[str]
    """What else they were given differently: `data`, `order` or `experiences`."""


class SearchResults(Record):
    """An arm's search."""

    tasks: int
    """How many tasks it saw."""
    space: SearchSpace
    """For each searched key, its choices or its range."""
    trials: list[TrialRecord]
    """Those that chose for the first final run."""
    others: list[OneSearch]
    """The searches of other class orders, draws of shots and folds."""
    metric: str | None = None
    """`search.metric`, where that is set."""
    mode: Mode | None = None
    """Whether its lowest or its highest value wins."""
    budget: int | None = None
    """The runs of each search: its trials times `search.seeds`. With `from`, those of that arm."""
    winner: str | None = None
    """The arm that `from` names."""
    first_run: int = 0
    """The number of the first final run."""


class ArmResults(Record):
    """One arm."""

    method: str
    """Its method."""
    backbone: str
    """The name of its backbone."""
    setting: Literal["continual", "joint"]
    """Whether it learned the tasks in turn, or at once."""
    kind: Kind
    """What the data holds."""
    headline: str
    """The metric that is shown as accuracy: `last_accuracy` for classes, and `avg_accuracy` for binary tasks.
    `above_chance` and every `val_accuracy` measure the same."""
    data: str
    """The hash of its data."""
    tasks: list[list[str]]
    """The names in each task."""
    true_concepts: list[str]
    """The names that the indices of true concepts stand for."""
    true_rules: list[str | None] | None
    """Each task's true rule."""
    varied: Varied | None = None
    """Its place among the repeats of an arm with `vary`."""
    shots: int | None = None
    """`data.shots`, where that is set."""
    folds: int | None = None
    """`data.folds`, where that is set."""
    blurry: float | None = None
    """`data.blurry`, where that is set."""
    one_pass: int | None = None
    """`data.one_pass`, where that is set."""
    shows_validation: bool | None = None
    """`show_validation`, where that is set."""
    evaluated_on: HeldOut | None
    """The split that it was scored on."""
    finished: bool
    """Whether all its trials and final runs have ended."""
    search: SearchResults
    """Its trials."""
    best_config: Config | None
    """The config of the first final run, as a flat map with dotted keys."""
    seeds: list[SeedResults]
    """The final runs that completed."""
    failed_seeds: list[FailedSeed]
    """Those that diverged."""
    training_seconds: dict[int, float] = {}
    """By final run, the time in which it learned. It leaves out features, scoring and checkpoints."""
    backbone_parameters: int | None = None
    """How many its pretrained backbone has."""
    summary: dict[str, Summary]
    """By metric."""
    intervals: dict[str, tuple[float, float]]
    """The 95% interval of each metric for which one can cover the samples."""
    above_untrained: dict[str, Difference]
    """Each concept metric, minus that of the untrained model."""
    own_metrics: list[str]
    """The names of your metrics."""
    above_chance: Difference | None
    """Its accuracy, minus that of a model that ignores the image."""
    shuffled_control: str | None = None
    """The arm that is the same but for shuffled concept lists."""
    paper: Published | None
    """The published figures."""
    outdated: list[str]
    """The reasons why its results are [known to be wrong](run-folder.md#formats)."""
    notes: list[str]
    """The caveats that its table prints."""
    data_notes: list[str]
    """What its data source had to say."""
    data_card: ShownCard | None
    """What was read."""

    @property
    def searches(self) -> list[OneSearch]:
        """The first is that of the first final run."""
        first = OneSearch(
            runs=[self.search.first_run], trials=self.search.trials, best_config=self.best_config
        )
        return [first, *self.search.others]

    @property
    def runs_a_seed(self) -> int:
        return self.folds or 1

    def mean(self, metric: str) -> float | None:
        return self.summary[metric].mean if metric in self.summary else None

    def published(self, metric: str) -> float | None:
        return self.paper.figure(metric) if self.paper else None


Arms = dict[str, ArmResults]


class ComparedArms(Record):
    """What a table shows. The arms may come from several runs."""

    experiment: str
    """Its name."""
    arms: Arms
    """By name."""
    comparisons: list[Comparison]
    """Each pair of arms that were scored alike. Among over 20 arms, it holds only
    [some pairs](metrics.md#comparing-arms)."""


class _Versioned(Record):
    format: int = FORMAT
    """The version of this file's [format](run-folder.md#formats)."""


class Results(ComparedArms, _Versioned):
    """The file `results.json`, which is also `Run.results`."""

    description: str
    """The experiment's description."""
    command: str | None
    """A command that gives the same numbers."""
    timings: dict[str, float]
    """Each stage's seconds, summed over commands. Stages of different arms overlap."""
    provenance: Provenance
    """The versions and the hardware."""
