"""One arm's search. It reads trials' results from the run folder, so a resumed search replays them."""

from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from datagen.common.keys import derive_seed
from datagen.storage.result import Result
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.search.proposals import Proposer
from trainables.jobs.job import Job


@dataclass
class Trial:
    """One config, with a job for each of its seeds."""

    label: str
    config: dict[str, Any]
    jobs: list[Job]
    status: str = "running"
    cause: str | None = None
    curve: list[float] = field(default_factory=list)
    """The validation accuracy after each task, averaged over seeds."""
    seconds: float = 0.0

    @property
    def score(self) -> float | None:
        return self.curve[-1] if self.status == "completed" else None

    def collect(self) -> None:
        """Take the results of the jobs, if all have one."""
        results = [Result(job.folder) for job in self.jobs]
        if self.status != "running" or not all(result.is_complete() for result in results):
            return
        records = [result.meta() for result in results]
        worst = min(records, key=lambda record: ("failed", "pruned", "completed").index(record["status"]))
        self.status, self.cause = worst["status"], worst.get("cause")
        self.curve = [fmean(scores) for scores in zip(*(r["val_accuracy"] for r in records), strict=False)]
        self.seconds = sum(record["seconds"] for record in records)

    def describe(self) -> dict[str, Any]:
        return {
            "config": self.config,
            "status": self.status,
            "val_accuracy": self.score,
            "val_curve": self.curve,
            "cause": self.cause,
            "seconds": round(self.seconds, 2),
            "run": self.jobs[0].folder.name if self.jobs else None,
        }


class ArmSearch:
    """Call `pending`, run those trials, and call it again, until it returns none."""

    def __init__(self, plan: ArmPlan, folder: ArmFolder) -> None:
        self.plan, self.folder = plan, folder
        arm, stored = plan.arm, folder.read_search()
        self.budget = max(plan.trials, stored["budget"] if stored.get("key") == folder.key else 0)
        self.stream = plan.stream.for_search(plan.search_tasks, all_concepts=arm.needs.all_concepts)
        self.trials: list[Trial] = []
        self._wave: list[Trial] = []
        self._proposer = Proposer(arm.space, arm.defaults, arm.sampler, arm.spec.seed)
        needs_results = arm.sampler == "tpe" or arm.spec.search.prune
        self._wave_size = arm.spec.search.wave if needs_results else self.budget

    def pending(self) -> list[Trial]:
        """The unfinished trials of the current wave. A finished wave makes way for the next."""
        while True:
            for trial in self._wave:
                trial.collect()
            if waiting := [trial for trial in self._wave if trial.status == "running"]:
                return waiting
            self._proposer.tell([trial.score for trial in self._wave])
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
        """The earliest trial with the highest score."""
        return max((t for t in self.trials if t.score is not None), key=lambda t: t.curve[-1], default=None)

    def save(self) -> None:
        best = self.best()
        search = {"key": self.folder.key, "budget": self.budget, "finished": not self._wave}
        trials = [trial.describe() for trial in self.trials if trial.status != "running"]
        outcome = {
            "tasks": len(self.stream.tasks),
            "trials": trials,
            "best_config": best.config if best else None,
        }
        self.folder.write_search({**search, **outcome})

    def _floors(self) -> tuple[float | None, ...]:
        """The median of the completed trials after each task but the first, which says little."""
        curves = [trial.curve for trial in self.trials if trial.status == "completed"]
        if not self.plan.arm.spec.search.prune or not curves:
            return ()
        return (None, *(median(scores) for scores in list(zip(*curves, strict=True))[1:]))

    def _trial(self, config: dict[str, Any], floors: tuple[float | None, ...]) -> Trial:
        label = f"{self.plan.label}/trial-{len(self.trials)}"
        if problem := self.plan.arm.problem_with(config):
            return Trial(label, config, [], "failed", f"The method refuses this combination: {problem}.")
        jobs = []
        for repeat in range(self.plan.arm.spec.search.seeds):
            seed = derive_seed(self.plan.arm.spec.seed, "search", repeat)
            folder = self.folder.trials / self.folder.trial_key(config, seed)
            name = f"trial-{len(self.trials)}"
            curves = self.folder.trial_curves / (f"{name}-{repeat}" if repeat else name)
            jobs.append(self.plan.job(label, config, self.stream, seed, folder, floors=floors, curves=curves))
        return Trial(label, config, jobs)
