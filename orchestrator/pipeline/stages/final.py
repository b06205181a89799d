"""The final stage: the best config of each search, with fresh seeds, on the whole stream."""

from dataclasses import replace
from itertools import chain

from datagen.common.keys import derive_seed
from datagen.storage.result import Result
from orchestrator.engine.assignments import Assignment
from orchestrator.pipeline.stages.context import JobCounter, Sweep, say_damage
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.origin import model_origin
from orchestrator.run_folder.search_json import FinalRecord, SearchRecord
from trainables.jobs.job import Job, stacks

_WORTH_A_TRAIN_RUN = 60
"""Seconds of training. Starting one takes about ten."""


class FinalStage:
    unit = "runs"

    def __init__(self, plan: ArmPlan, sweep: Sweep) -> None:
        search = sweep.arms[plan.arm.name].read_search()
        self._jobs, self.counter = _jobs(plan, sweep, search), JobCounter()
        self.total = len(self._jobs)
        left = [job for job in self._jobs if not Result(job.folder).is_complete()]
        self.counter.finish(job for job in self._jobs if job not in left)
        say_damage(sweep.monitor, (Result(job.folder) for job in left))
        chosen = search.chosen_configs(self.total)
        configs = {job.label: config for job, config in zip(self._jobs, chosen, strict=True)}
        on_train = plan.arm.trains_by_gradient or plan.own_workers
        bundles = list(stacks(left, plan.resources.stack))
        if bundles and on_train and not plan.arm.needs.long_runs:
            count = min(len(bundles), _train_runs(plan, sweep, search, len(left)))
            bundles = [list(chain.from_iterable(bundles[first::count])) for first in range(count)]
        self._assignments = [
            plan.assignment("seed", jobs, {job.label: configs[job.label] for job in jobs}, on_train)
            for jobs in bundles
        ]

    def new_assignments(self) -> list[Assignment]:
        assignments, self._assignments = self._assignments, []
        return assignments

    def done(self) -> float:
        return self.counter.count(self._jobs)


def _train_runs(plan: ArmPlan, sweep: Sweep, search: SearchRecord, seeds: int) -> int:
    """How many share the seeds of a cheap arm, judging by the time that its trials took. It changes no number."""
    trials = sweep.arms[plan.arm.winner].read_search().trials if plan.arm.winner else search.trials
    trial = max(each.seconds for each in trials) / plan.arm.spec.search.seeds
    seconds = seeds * trial * len(plan.tasks) / plan.search_tasks
    return max(1, min(sweep.executor.slots(plan.resources), int(seconds / _WORTH_A_TRAIN_RUN)))


def _jobs(plan: ArmPlan, sweep: Sweep, search: SearchRecord) -> list[Job]:
    """The arm's final runs, which are entered into `final.json`."""
    folder, spec = sweep.arms[plan.arm.name], plan.arm.spec
    before, first = folder.read_final(), plan.first_run
    if (config := search.best_config) is None:
        folder.folder.delete(folder.final_file)
        return []
    key = folder.final_key(config, sweep.scored_on)
    kept = (
        max([*folder.finished_seeds(), *folder.damaged_seeds()], default=first - 1) + 1 - first
        if before and before.key == key
        else 0
    )
    if kept > plan.final_runs:
        sweep.monitor.say(f"{plan.arm.name} keeps the {kept} seeds that it was given before.")
    configs = search.chosen_configs(max(kept, plan.final_runs))
    names = [f"{seed}-{folder.final_key(each, sweep.scored_on)}" for seed, each in enumerate(configs, first)]
    final = FinalRecord(
        key=key, search=folder.key, config=config, scored_on=sweep.scored_on, seeds=names, first_run=first
    )
    if configs != [config] * len(configs):
        final.configs = configs
    folder.write_final(final)
    fresh = tuple(plan.data.shards[-1]) if plan.data.rules else ()
    streams = {
        seed: replace(plan.final_stream(seed), fresh=fresh) for seed in range(first, first + len(names))
    }
    return [
        plan.job(
            f"{plan.label}/seed-{seed}",
            configs[seed - first],
            streams[seed] if sweep.scored_on == "test" else streams[seed].without_test(),
            derive_seed(spec.seed, "final", seed),
            folder.seeds / name,
            scored_on=sweep.scored_on,
            curves=folder.seed_curves / f"seed-{seed}",
            illustrated=seed == first and plan.data.description.has_images,
            card=model_origin(plan, sweep.executor.name, seed),
        )
        for seed, name in enumerate(names, first)
    ]
