"""The search stage: every arm's trials, on the validation data of the early tasks."""

from datagen.errors import UserError
from orchestrator.search.waves import ArmSearch
from orchestrator.stages.context import JobCounter, Sweep
from trainables.plan import Resources


def run(sweep: Sweep) -> None:
    searches = [ArmSearch(plan, sweep.run.arm(plan.arm.name)) for plan in sweep.plans]
    groups: dict[tuple[Resources, bool], list[ArmSearch]] = {}
    for search in searches:
        plan = search.plan
        if search.budget > plan.trials:
            sweep.monitor.say(f"{plan.arm.name} keeps the {search.budget} trials that it was given before.")
        if search.pending():
            nested = plan.arm.needs.long_runs or plan.resources.workers > 1
            groups.setdefault((plan.resources, nested), []).append(search)
        search.save()
    if groups:
        _tune(sweep, searches, groups)
    for search in searches:
        if search.best() is None:
            sweep.monitor.say(
                f"Every trial of {search.plan.arm.name} failed. The first: {search.trials[0].cause}"
            )
    if all(search.best() is None for search in searches):
        raise UserError(
            "No trial completed, so there is nothing to test. Try a lower `lr`, with --redo search."
        )


def _tune(
    sweep: Sweep, searches: list[ArmSearch], groups: dict[tuple[Resources, bool], list[ArmSearch]]
) -> None:
    sweep.compute.connect()
    from orchestrator.search.tuning import Placement, tune_searches

    counter = JobCounter()

    def trials_done() -> float:
        trials = [trial for search in searches for trial in search.trials]
        return sum(counter.count(t.jobs) / len(t.jobs) if t.status == "running" else 1 for t in trials)

    with sweep.monitor.tracking("trials", sum(search.budget for search in searches), trials_done):
        for (resources, nested), members in groups.items():
            placement = Placement(resources, nested, sweep.compute.slots(resources))
            tune_searches(f"{sweep.name}-search", members, placement)
