"""The records in an arm's `search.json` and `final.json`: its trials, the chosen configs, and its final runs."""

from typing import Literal

from datagen.common.records import Config, Record
from trainables.evaluation.run_record import Status
from trainables.training.stream_plan import HeldOut

Mode = Literal["max", "min"]


class TrialRecord(Record):
    """One config that a search has tried."""

    number: int
    """Its place in the search, from 0."""
    config: Config
    """A flat map with dotted keys."""
    status: Status
    """How it ended."""
    val_accuracy: float | None
    """After the last task that the search sees. It is null unless the trial completed."""
    score: float | None = None
    """Its value of `search.metric`, where that is set."""
    val_curve: list[float]
    """The validation accuracy after each task."""
    cause: str | None
    """Why it failed."""
    seconds: float
    """Its training time."""
    run: str | None
    """Its folder under the arm's `trials/`."""

    @property
    def compared(self) -> float | None:
        """What its search went by."""
        return self.val_accuracy if self.score is None else self.score


class OneSearch(Record):
    """The search of one class order, draw of shots or fold."""

    runs: list[int]
    """The final runs that it chose for."""
    trials: list[TrialRecord]
    """Those that have ended."""
    best_config: Config | None
    """Its choice."""

    def trial_name(self, trial: TrialRecord) -> str:
        return f"{self.runs[0]}.{trial.number}" if self.runs[0] else str(trial.number)


class SearchRecord(Record):
    """An arm's searches. The first final run's is at the top. As it is made, it stands for a search not begun."""

    key: str | None = None
    budget: int = 0
    """The trials of each search."""
    runs: int = 0
    """How many final runs the searches choose for."""
    first_run: int = 0
    finished: bool = False
    tasks: int = 0
    trials: list[TrialRecord] = []
    best_config: Config | None = None
    """None unless every search has one."""
    metric: str | None = None
    mode: Mode | None = None
    others: list[OneSearch] = []

    @property
    def searches(self) -> list[OneSearch]:
        return [
            OneSearch(runs=[self.first_run], trials=self.trials, best_config=self.best_config),
            *self.others,
        ]

    def chosen_configs(self, runs: int) -> list[Config]:
        """That of each final run, or none without a best config."""
        if self.best_config is None:
            return []
        by_run = {run: other.best_config for other in self.others for run in other.runs}
        return [by_run.get(run) or self.best_config for run in range(self.first_run, self.first_run + runs)]


class FinalRecord(Record):
    """Which folder holds each final run."""

    key: str
    search: str
    """The key of the search that chose."""
    config: Config
    configs: list[Config] | None = None
    """Each run's, where they differ."""
    scored_on: HeldOut
    seeds: list[str]
    """The names of their folders."""
    first_run: int = 0
    """The number of the first."""
