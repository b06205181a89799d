"""The final stage: each arm's best config, with fresh seeds, on the whole stream."""

import queue
import threading
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from datagen.keys import derive_seed
from datagen.storage.result import Result
from orchestrator.experiment.schema import DIVISION
from orchestrator.plan.arm import ArmPlan
from orchestrator.stages.context import JobCounter, Sweep, say_damage
from trainables.jobs.job import Job, Resources, stacks


@dataclass(frozen=True)
class _Seed:
    arm: str
    seed: int
    job: Job


def run(sweep: Sweep) -> None:
    groups: dict[tuple[Resources, bool], list[_Seed]] = {}
    for plan in sweep.plans:
        group = groups.setdefault((plan.resources, plan.arm.needs.long_runs), [])
        group += [_Seed(plan.arm.name, seed, job) for seed, job in enumerate(_jobs(plan, sweep))]
    for (resources, long_runs), group in groups.items():
        if not (seeds := [seed for seed in group if not Result(seed.job.folder).is_complete()]):
            continue
        say_damage(sweep.monitor, (Result(seed.job.folder) for seed in seeds))
        sweep.compute.connect()
        slots = sweep.compute.slots(resources)
        done = partial(JobCounter().count, [seed.job for seed in group])
        # Starting a Train run costs more than training a small head, so one run carries many.
        by_label = {seed.job.label: seed for seed in seeds}
        units = [
            [by_label[job.label] for job in stack]
            for stack in stacks([s.job for s in seeds], resources.stack)
        ]
        count = len(units) if long_runs else min(slots, len(units))
        bundles = [list(chain.from_iterable(units[first::count])) for first in range(count)]
        # A bar for each group, since a long run says nothing about the time that short ones take.
        needed = sweep.compute.needing(resources.workers, resources.cpus, resources.gpus)
        with needed, sweep.monitor.tracking("long runs" if long_runs else "runs", len(group), done):
            if sweep.compute.in_process:
                sweep.compute.run_here([seed.job for seed in seeds], resources)
            else:
                _train_all(bundles, resources, slots, sweep)


def _jobs(plan: ArmPlan, sweep: Sweep) -> list[Job]:
    """The arm's final runs, which are entered into `final.json`."""
    folder, spec = sweep.arms[plan.arm.name], plan.arm.spec
    config = folder.read_search().get("best_config")
    if config is None:
        folder.folder.delete(folder.final_file)
        return []
    key = folder.final_key(config, sweep.scored_on)
    kept = (
        max([*folder.finished_seeds(), *folder.damaged_seeds()], default=-1) + 1
        if folder.read_final().get("key") == key
        else 0
    )
    if kept > spec.seeds:
        sweep.monitor.say(f"{plan.arm.name} keeps the {kept} seeds that it was given before.")
    names = [f"{seed}-{key}" for seed in range(max(kept, spec.seeds))]
    folder.write_final(
        {"key": key, "search": folder.key, "config": config, "scored_on": sweep.scored_on, "seeds": names}
    )
    fresh = tuple(plan.data.shards[-1]) if folder.probed and plan.data.rules else ()
    streams = [replace(plan.stream_of(seed), fresh=fresh) for seed in range(len(names))]
    card = model_card(plan, sweep.compute.name)
    return [
        plan.job(
            f"{plan.label}/seed-{seed}",
            config,
            streams[seed] if sweep.scored_on == "test" else streams[seed].without_test(),
            derive_seed(spec.seed, "final", seed),
            folder.seeds / name,
            scored_on=sweep.scored_on,
            curves=folder.seed_curves / f"seed-{seed}",
            illustrated=seed == 0,
            card={**card, "seed": seed},
        )
        for seed, name in enumerate(names)
    ]


def _train_all(bundles: list[list[_Seed]], resources: Resources, slots: int, sweep: Sweep) -> None:
    """One Train run for each bundle, `slots` at a time. The first error ends them all."""
    from trainables.jobs.launcher import train

    waiting = iter(bundles)
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def fit(bundle: list[_Seed]) -> None:
        try:
            failure = train(_name(sweep.compute.name, bundle), [seed.job for seed in bundle], resources)
            endings.put(failure.error() if failure else None)
        except BaseException as error:
            endings.put(error)

    def start_next() -> None:
        if bundle := next(waiting, None):
            threading.Thread(target=fit, args=(bundle,), daemon=True).start()

    for _ in range(slots):
        start_next()
    for _ in bundles:
        if error := endings.get():
            raise error
        start_next()


def _name(experiment: str, bundle: list[_Seed]) -> str:
    arms = list(dict.fromkeys(seed.arm for seed in bundle))
    seeds = [str(seed.seed) for seed in bundle if seed.arm == arms[0]]
    others = f"-and-{len(arms) - 1}-more-arms" if len(arms) > 1 else ""
    return f"{experiment}/{arms[0]}/seed-{'+'.join(seeds)}{others}"


def model_card(plan: ArmPlan, experiment: str) -> dict[str, Any]:
    """What a saved model must know to be used, and taught, outside its run folder."""
    spec = plan.arm.spec
    return {
        **({"objects": spec.objects.model_dump()} if spec.objects else {}),
        "experiment": experiment,
        "arm": plan.arm.name,
        "backbone": spec.backbone.model_dump(mode="json"),
        "revision": plan.model.revision,
        "preprocessing": plan.preprocessing,
        "precision": plan.features.precision,
        "learning": {
            "data": spec.data.model_dump(mode="json", include=DIVISION, exclude_defaults=True),
            "prompts": spec.prompts.model_dump(mode="json"),
            "next_group": len(plan.data.description.groups),
            "joint": plan.joint,
        },
        **({"text": {"name": spec.text, "revision": plan.text.model.revision}} if plan.text else {}),
    }
