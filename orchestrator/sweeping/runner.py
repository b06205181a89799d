"""A whole sweep: check everything, then run the five stages in order."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from datagen.errors import UserError, suggest
from datagen.node import prepare_node
from datagen.storage.folder import Folder
from datagen.storage.lock import hold
from orchestrator.cluster.compute import Compute
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.files import Setting, flag_settings, read_settings
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.card import data_card
from orchestrator.plan.planner import plan_arms
from orchestrator.report.build import write_report
from orchestrator.report.own_metrics import add_metrics, load_metrics
from orchestrator.report.results import write_results
from orchestrator.report.run import Run
from orchestrator.report.study import study_of
from orchestrator.run_folder.layout import STAGES, RunFolder, default_cache, default_runs, safe_name
from orchestrator.run_folder.monitor import Monitor
from orchestrator.stages import data as data_stage
from orchestrator.stages import features, final, search
from orchestrator.stages.context import Sweep
from orchestrator.sweeping.admission import Admission
from orchestrator.sweeping.forecast import forecast, what_was_read
from orchestrator.sweeping.provenance import arm_provenance, caveats, provenance
from orchestrator.tracking.ledger import check_tracker, track
from trainables.training.stream_plan import HeldOut


def run_sweep(
    experiment: str | Path,
    *,
    out: str | Path | None = None,
    cache: str | Path | None = None,
    data: str | Path | None = None,
    concepts: str | Path | Sequence[str | Path] | None = None,
    arms: Sequence[str] = (),
    overrides: Mapping[str, Any] | Sequence[str] = (),
    seeds: int | None = None,
    trials: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    smoke: bool = False,
    until: str = "report",
    redo: str | None = None,
    evaluate_on: str = "test",
    dry_run: bool = False,
    quiet: bool = False,
    in_process: bool = False,
) -> Run | None:
    """Run `experiment`, a built-in name or a YAML file, reusing all that has finished.

    The arguments are the flags of `orchestrator sweep`. `overrides` is a map of dotted keys, or a list of
    `KEY=VALUE`. With `dry_run` it prints the plan and returns None. A mistake raises `UserError`.
    """
    _check_choice("--until", until, STAGES)
    _check_choice("--redo", redo, STAGES)
    _check_choice("--evaluate-on", evaluate_on, ("test", "val"))
    redone = STAGES[STAGES.index(redo) :] if redo else ()
    if redo and until not in redone:
        raise UserError(f"--until {until} stops before --redo {redo}. Change one of them.")
    arms = [arms] if isinstance(arms, str) else arms
    settings = flag_settings(seeds=seeds, trials=trials, workers=workers, data=data, concepts=concepts)
    settings += read_settings(overrides)
    loaded = load_experiment(str(experiment), smoke=smoke, overrides=settings, only=arms)
    for arm in loaded.arms:
        load_metrics(arm.spec.metrics)
        check_tracker(arm.spec.track)
    run = RunFolder(Folder(out) if out else default_runs() / (loaded.name + ("-smoke" if smoke else "")))
    cache_folder = Folder(cache) if cache else default_cache()
    folders = {cache_folder: "--cache", run.folder: "--out"}
    for folder, flag in {} if dry_run else folders.items():
        folder.check_writable(flag)

    monitor = Monitor(quiet)
    with Compute(address, safe_name(loaded.name), monitor.say, in_process) as compute:
        if not dry_run:
            compute.enter_context(hold(run.folder, wait=False))
            compute.logs = run.folder.local_path / "logs" if run.folder.is_local else None
        admission = Admission(run, loaded.name, redo)
        if download := data_stage.download(loaded.arms, cache_folder, monitor, dry_run):
            print(f"download  {download.name} ({download.bytes / 1e6:,.0f} MB), before the rest is planned")
            return None
        recorded = {} if "features" in redone else admission.precisions()
        plans = plan_arms(loaded, cache_folder, compute, recorded)
        for plan in plans:
            admission.admit(plan)
        probed = {plan.data.key for plan in plans if admission.entries[plan.arm.name]["stored"].get("probed")}
        for plan in plans:
            plan.data.probed = plan.data.key in probed
        data_stage.check_sources(plans, "data" in redone)
        sweep = Sweep(plans, admission.folders, compute, monitor, cast(HeldOut, evaluate_on), redone)
        outlook = forecast(sweep, run.folder, cache_folder, until)
        if dry_run:
            print("\n".join([what_was_read(plans) + outlook.text(), *admission.take_notices()]))
            return None
        outlook.check_disk(folders)
        if compute.embedded:
            prepare_node(any(plan.resources.gpus for plan in plans))
        _check_sharing(compute, run.folder, cache_folder, plans)

        admission.record["description"] = loaded.description
        _run_stages(sweep, admission, until, _command(str(experiment), smoke, arms, settings, evaluate_on))
        return Run(str(run.folder), write_results(run))


def _run_stages(sweep: Sweep, admission: Admission, until: str, command: str) -> None:
    """A stage's time adds up over the commands that worked on it, and provenance follows the last to train."""
    monitor, record, today = sweep.monitor, admission.record, provenance(sweep.compute.capacity)
    origin = record.setdefault("provenance", {**today, "arms": {}})

    def save() -> None:
        """The record describes the results that it shows, and so no replacement before it is in place."""
        shown = [plan for plan in sweep.plans if not admission.is_replacing(plan.arm.name)]
        origin["arms"].update({plan.arm.name: arm_provenance(plan) for plan in shown})
        if len(shown) == len(sweep.plans):
            record["command"] = command
        admission.save()
        for notice in admission.take_notices():
            monitor.say(notice)

    def score_own() -> None:
        for plan in (plan for plan in sweep.plans if plan.arm.spec.metrics):
            add_metrics(admission.run.arms()[plan.arm.name], plan.arm.spec.metrics)

    def report(_: Sweep) -> None:
        redo = "report" in sweep.redo
        for name in sweep.arms if redo else ():
            admission.run.arms()[name].folder.delete("metrics")
        score_own()
        results = write_results(admission.run)
        if write_report(study_of([(admission.run, results)]), admission.run.folder, force=redo):
            monitor.worked()

    save()
    monitor.folder = admission.run.folder
    work = data_stage.run, features.run, search.run, final.run, report
    for stage, run in zip(STAGES[: STAGES.index(until) + 1], work, strict=False):
        with monitor.stage(stage):
            run(sweep)
        if monitor.stages[stage]["worked"]:
            earlier = 0.0 if stage == "report" or stage in sweep.redo else record["timings"][stage]
            record["timings"][stage] = round(earlier + monitor.stages[stage]["seconds"], 2)
            if stage in ("search", "final"):
                origin.update(today)
        for plan in sweep.plans if stage == "data" else []:
            card = data_card(plan)
            notes = [*card["flaws"], *card["skipped"]]
            admission.entries[plan.arm.name].update(
                notes=[*notes, *caveats(plan)],
                data_notes=[*notes, *map(_from_one, plan.data.notes())],
                card=card,
            )
        admission.settle(stage)
        save()
        if stage == "final" == until:
            score_own()
        if stage == "search" or (stage == until and stage in ("final", "report")):
            track(admission.run, {plan.arm.name: plan.arm.spec.track for plan in sweep.plans}, monitor.say)


def _from_one(note: str) -> str:
    """A stored note names a task by its id in KANDY's folder format, which starts at 0."""
    return re.sub(r"(?<=^Task )[0-9]+", lambda number: str(int(number[0]) + 1), note)


def _check_sharing(compute: Compute, out: Folder, cache: Folder, plans: Sequence[ArmPlan]) -> None:
    if compute.capacity.nodes == 1:
        return
    from orchestrator.cluster.sharing import check_shared, nodes_without

    check_shared(out, "--out", "ORCHESTRATOR_RUNS")
    check_shared(cache, "--cache", "ORCHESTRATOR_CACHE")
    models = {model.name for plan in plans for model in plan.models}
    for folder in sorted(name for name in models if Path(name).is_dir()):
        if lacking := nodes_without(Path(folder).absolute()):
            raise UserError(
                f"The model {folder} is missing on {', '.join(lacking)}. Copy it there, or share its folder."
            )


def _check_choice(flag: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UserError(f"{flag} cannot be {value!r}. {suggest(value, choices)}")


def _command(
    experiment: str, smoke: bool, arms: Sequence[str], settings: Sequence[Setting], evaluate_on: str
) -> str:
    """A command that gives the same numbers. It leaves out where things are stored and run."""
    words = ["python", "-m", "orchestrator.sweep", experiment, *(["--smoke"] if smoke else [])]
    words += [word for arm in arms for word in ("--arm", arm)]
    words += [word for setting in settings for word in ("--set", setting.assignment())]
    return shlex.join(words + (["--evaluate-on", "val"] if evaluate_on == "val" else []))
