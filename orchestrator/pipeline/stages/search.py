"""The search stage: an arm's trials, on the validation data of the early tasks."""

from orchestrator.engine.assignments import Assignment
from orchestrator.pipeline.search.waves import ArmSearch, Trial
from orchestrator.pipeline.stages.context import JobCounter, Sweep
from orchestrator.plan.arm import ArmPlan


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
