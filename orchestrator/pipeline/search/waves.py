"""One arm's search. It reads trials' results from the run folder, so a resumed search replays them."""

from dataclasses import dataclass, field
from statistics import fmean, median

from datagen.common.keys import derive_seed
from datagen.common.records import Config
from datagen.storage.result import Result
from orchestrator.engine.studies import NewStudy, PlainStudy
from orchestrator.experiment.best_config import best_of
from orchestrator.pipeline.search.objective import Objective, objective_of
from orchestrator.pipeline.search.proposals import Proposer
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.searches import SearchPlan, searches_of, stream_of_trials
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.search_json import OneSearch, SearchRecord, TrialRecord
from trainables.evaluation.run_record import Status, run_record
from trainables.jobs.job import Job


@dataclass
class Trial:
    """One config, with a job for each of its seeds."""

    label: str
    config: Config
    jobs: list[Job]
    status: Status = "running"
    cause: str | None = None
    curve: list[float] = field(default_factory=list)
    """The validation accuracy after each task, averaged over seeds."""
    seconds: float = 0.0
    score: float | None = None
    """By `search.metric`, where that is set and the trial has completed."""

    @property
    def val_accuracy(self) -> float | None:
        return self.curve[-1] if self.status == "completed" else None

    def collect(self, objective: Objective | None) -> None:
        """Take the results of the jobs, if all have one."""
        results = [Result(job.folder) for job in self.jobs]
        if self.status != "running" or not all(result.is_complete() for result in results):
            return
        records = [run_record(result) for result in results]
        worst = min(records, key=lambda record: ("failed", "pruned", "completed").index(record.status))
        self.status, self.cause = worst.status, worst.cause
        self.curve = [fmean(scores) for scores in zip(*(each.val_accuracy for each in records), strict=False)]
        self.seconds = sum(record.seconds for record in records)
        if objective and self.status == "completed":
            self.score = fmean(map(objective.of, results))

    def describe(self, number: int) -> TrialRecord:
        return TrialRecord(
            number=number,
            config=self.config,
            status=self.status,
            val_accuracy=self.val_accuracy,
            score=self.score,
            val_curve=self.curve,
            cause=self.cause,
            seconds=round(self.seconds, 2),
            run=self.jobs[0].folder.name if self.jobs else None,
        )


class ArmSearch:
    """Call `pending`, run those trials, and call it again, until it returns none."""

    def __init__(self, plan: ArmPlan, folder: ArmFolder, new_study: NewStudy = PlainStudy) -> None:
        self.plan, self.folder, stored = plan, folder, folder.read_search()
        earlier = stored if stored.key == folder.key else SearchRecord()
        self.budget = max(plan.trials, earlier.budget)
        """The trials of each search."""
        self._runs = max(plan.final_runs, earlier.runs)
        self.searches = [
            Search(plan, folder, share, self.budget, new_study)
            for share in searches_of(plan, self._runs, self.budget)
        ]

    @property
    def trials(self) -> list[Trial]:
        return [trial for search in self.searches for trial in search.trials]

    def pending(self) -> list[Trial]:
        return [trial for search in self.searches for trial in search.pending()]

    def save(self) -> None:
        """Unless every search has a best config, the arm has none."""
        first, *others = (search.describe() for search in self.searches)
        is_decided = all(search.best() for search in self.searches)
        search = SearchRecord(
            key=self.folder.key,
            budget=self.budget,
            runs=self._runs,
            first_run=self.plan.first_run,
            finished=all(search.is_finished for search in self.searches),
            tasks=len(self.searches[0].stream.tasks),
            trials=first.trials,
            best_config=first.best_config if is_decided else None,
            others=others,
        )
        if metric := self.plan.search_metric:
            search.metric, search.mode = metric, "min" if self.plan.arm.spec.search.lowest_wins else "max"
        self.folder.write_search(search)


class Search:
    """The trials on one stream."""

    def __init__(
        self, plan: ArmPlan, folder: ArmFolder, share: SearchPlan, budget: int, new_study: NewStudy
    ) -> None:
        self.plan, self.folder, self.budget, self._share, arm = plan, folder, budget, share, plan.arm
        self.stream = stream_of_trials(plan, share)
        self.trials: list[Trial] = []
        self._wave: list[Trial] = []
        self._proposer = Proposer(arm.space, arm.defaults, arm.sampler, arm.spec.seed, new_study)
        self._objective = objective_of(plan)
        needs_results = arm.sampler == "tpe" or arm.spec.search.prune
        self._wave_size = arm.spec.search.wave if needs_results else budget

    @property
    def is_finished(self) -> bool:
        return not self._wave

    def pending(self) -> list[Trial]:
        """The unfinished trials of the current wave. A finished wave makes way for the next."""
        while True:
            for trial in self._wave:
                trial.collect(self._objective)
            if waiting := [trial for trial in self._wave if trial.status == "running"]:
                return waiting
            self._proposer.tell([self._merit(trial) for trial in self._wave])
            floors = self._floors()
            self._wave = []
            while len(self._wave) < self._wave_size and len(self.trials) < self.budget:
                if (point := self._proposer.propose()) is None:
                    break
                self._wave.append(self._trial({**self.plan.arm.defaults, **point}, floors))
                self.trials.append(self._wave[-1])
            if not self._wave:
                return []

    def best(self) -> Trial | None:
        scored = [trial for trial in self.trials if trial.status == "completed"]
        results = [(trial.config, self._merit(trial) or 0.0) for trial in scored]
        return scored[best_of(results, self.plan.arm.defaults)] if scored else None

    def describe(self) -> OneSearch:
        best = self.best()
        ended = [
            trial.describe(number) for number, trial in enumerate(self.trials) if trial.status != "running"
        ]
        return OneSearch(runs=list(self._share.runs), trials=ended, best_config=best.config if best else None)

    def _merit(self, trial: Trial) -> float | None:
        """Higher is better."""
        if trial.score is None:
            return trial.val_accuracy
        return -trial.score if self.plan.arm.spec.search.lowest_wins else trial.score

    def _floors(self) -> tuple[float | None, ...]:
        """The median of the completed trials after each task but the first, which says little."""
        curves = [trial.curve for trial in self.trials if trial.status == "completed"]
        if not self.plan.arm.spec.search.prune or not curves:
            return ()
        return (None, *(median(scores) for scores in list(zip(*curves, strict=True))[1:]))

    def _trial(self, config: Config, floors: tuple[float | None, ...]) -> Trial:
        first_run = self._share.runs[0]
        name = f"trial-{first_run}.{len(self.trials)}" if first_run else f"trial-{len(self.trials)}"
        label = f"{self.plan.label}/{name}"
        if problem := self.plan.arm.problem_with(config):
            return Trial(label, config, [], "failed", f"The method refuses this combination: {problem}.")
        jobs, outputs = [], {"scored_on": "val", "chooses": True} if self._objective else {}
        for repeat in range(self.plan.arm.spec.search.seeds):
            seed = derive_seed(self.plan.arm.spec.seed, "search", repeat)
            folder = self.folder.trials / self.folder.trial_key(config, seed, self._share.variation)
            curves = self.folder.trial_curves / (f"{name}-{repeat}" if repeat else name)
            jobs.append(
                self.plan.job(
                    label, config, self.stream, seed, folder, floors=floors, curves=curves, **outputs
                )
            )
        return Trial(label, config, jobs)
