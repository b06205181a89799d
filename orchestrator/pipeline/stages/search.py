"""The search stage: an arm's trials, on the validation data of the early tasks."""

from datagen.common.errors import UserError
from datagen.common.records import Config
from orchestrator.engine.assignments import Assignment
from orchestrator.pipeline.search.waves import ArmSearch, Trial
from orchestrator.pipeline.stages.context import JobCounter, Sweep, TrainingStage
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.search_json import OneSearch


class SearchStage:
    unit = "trials"

    def __init__(self, plan: ArmPlan, sweep: Sweep) -> None:
        self._plan, self._say = plan, sweep.monitor.say
        self._search = ArmSearch(plan, sweep.arms[plan.arm.name], sweep.executor.new_study)
        self.counter = JobCounter()
        self._assigned: set[str] = set()
        self.total = (budget := self._search.budget) * len(self._search.searches)
        if budget > plan.trials:
            self._say(f"{plan.arm.name} keeps the {budget} trials that it was given before.")

    def new_assignments(self) -> list[Assignment]:
        plan, pending = self._plan, self._search.pending()
        self._search.save()
        if not pending and (failed := [search for search in self._search.searches if search.best() is None]):
            self._say(f"Every trial of {plan.arm.name} failed. The first: {failed[0].trials[0].cause}")
        new = [trial for trial in pending if trial.label not in self._assigned]
        self._assigned.update(trial.label for trial in new)
        return [self._assignment(trial) for trial in new]

    def _assignment(self, trial: Trial) -> Assignment:
        return self._plan.assignment("trial", trial.jobs, {trial.label: trial.config}, self._plan.own_workers)

    def done(self) -> float:
        running = [trial for trial in self._search.trials if trial.status == "running"]
        shares = sum(self.counter.count(trial.jobs) / len(trial.jobs) for trial in running)
        return len(self._search.trials) - len(running) + shares


class InheritedSearch:
    """For an arm with `from`, once that arm's search has ended. It runs no trial."""

    unit, total = "trials", 0

    def __init__(self, plan: ArmPlan, sweep: Sweep) -> None:
        assert plan.arm.winner
        self._arm, self._folder, self.counter = plan.arm, sweep.arms[plan.arm.name], JobCounter()
        self._source = sweep.arms[plan.arm.winner].read_search()

    def new_assignments(self) -> list[Assignment]:
        source = self._source
        others = [
            OneSearch(runs=search.runs, trials=[], best_config=self._changed(search.best_config))
            for search in source.others
        ]
        changes = {"key": self._folder.key, "trials": [], "others": others}
        self._folder.write_search(
            source.model_copy(update={**changes, "best_config": self._changed(source.best_config)})
        )
        return []

    def _changed(self, chosen: Config | None) -> Config | None:
        if chosen is None:
            return None
        arm = self._arm
        config = {**arm.defaults, **{key: chosen[key] for key in arm.space.axes}}
        if problem := arm.problem_with(config):
            raise UserError(f"The changes of {arm.name} do not fit what {arm.winner} chose: {problem}.")
        return config

    def done(self) -> float:
        return 0


def search_stage(plan: ArmPlan, sweep: Sweep) -> TrainingStage:
    return (InheritedSearch if plan.arm.winner else SearchStage)(plan, sweep)
