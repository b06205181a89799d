"""The search stage: every arm's trials, on the validation data of the early tasks."""

from datagen.errors import UserError
from orchestrator.search.waves import ArmSearch
from orchestrator.stages.context import JobCounter, Sweep
from trainables.jobs.job import Resources


def run(sweep: Sweep) -> None:
    searches = [ArmSearch(plan, sweep.arms[plan.arm.name]) for plan in sweep.plans]
    groups: dict[tuple[Resources, bool], list[ArmSearch]] = {}
    for search in searches:
        plan = search.plan
        if search.budget > plan.trials:
            sweep.monitor.say(f"{plan.arm.name} keeps the {search.budget} trials that it was given before.")
        nested = plan.arm.needs.long_runs or plan.resources.workers > 1
        groups.setdefault((plan.resources, nested), []).append(search)
        search.pending()
        search.save()
    for (resources, nested), group in groups.items():
        if unfinished := [search for search in group if search.pending()]:
            _tune(sweep, group, unfinished, resources, nested)
    for search in searches:
        if search.best() is None:
            name, cause = search.plan.arm.name, search.trials[0].cause
            sweep.monitor.say(f"Every trial of {name} failed. The first: {cause}")
    if all(search.best() is None for search in searches):
        raise UserError(
            "No trial completed, so there is nothing to test. Try a lower `lr`, with --redo search."
        )


def _tune(
    sweep: Sweep, group: list[ArmSearch], unfinished: list[ArmSearch], resources: Resources, nested: bool
) -> None:
    sweep.compute.connect()
    counter = JobCounter()

    def trials_done() -> float:
        trials = [trial for search in group for trial in search.trials]
        return sum(counter.count(t.jobs) / len(t.jobs) if t.status == "running" else 1 for t in trials)

    unit = "long trials" if nested else "trials"
    needed = sweep.compute.needing(resources.workers, resources.cpus, resources.gpus)
    with needed, sweep.monitor.tracking(unit, sum(search.budget for search in group), trials_done):
        if not sweep.compute.in_process:
            from orchestrator.search.tuning import Placement, tune_searches

            placement = Placement(resources, nested, sweep.compute.slots(resources))
            return tune_searches(f"{sweep.compute.name}-search", unfinished, placement)
        for search in unfinished:
            while trials := search.pending():
                search.save()
                together = trials[: max(1, resources.stack // len(trials[0].jobs))]
                sweep.compute.run_here([job for trial in together for job in trial.jobs], resources)
            search.save()
    return None
