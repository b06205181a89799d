"""How far a sweep has come, from its run folder alone."""

from collections.abc import Iterator

from datagen.storage.lock import is_held
from orchestrator.run_folder.layout import ArmFolder, RunFolder
from orchestrator.run_folder.run_json import STAGES, ArmRecord
from orchestrator.run_folder.search_json import Mode, OneSearch, TrialRecord
from orchestrator.run_folder.status_json import STATUS, StageStatus, SweepStatus, duration, share
from trainables.evaluation.run_record import run_record


def describe_progress(run: RunFolder) -> Iterator[str]:
    running = is_held(run.folder)
    if running and run.read_record() is None:
        yield f"{run.folder}: starting"
        return
    record = run.record()
    try:
        status = SweepStatus.model_validate(run.folder.read_sealed(STATUS))
    except (FileNotFoundError, ValueError):
        status = SweepStatus()
    yield f"{record.experiment}: {'running' if running else _ending(status.stages)}"
    for stage in STAGES:
        yield f"  {stage:<9} {_stage(status.stages.get(stage), running)}"
    if running and status.seconds_left:
        yield f"  about {duration(status.seconds_left)} left in all"
    if status.failure:
        yield f"\nIt stopped with: {status.failure}"
    for name, arm in record.arms.items():
        yield ""
        yield from _arm(name, arm, run.arm(name, arm))
        if new := record.replacements.get(name):
            yield from _arm("to be replaced by", new, run.arm(name, new))


def _ending(stages: dict[str, StageStatus]) -> str:
    if not stages or any(stage.state != "done" for stage in stages.values()):
        return "stopped; the same command resumes it"
    return "finished" if STAGES[-1] in stages else f"stopped after {list(stages)[-1]}"


def _stage(stage: StageStatus | None, running: bool) -> str:
    if stage is None:
        return "not begun"
    if stage.state == "done":
        return f"done in {duration(stage.seconds)}" if stage.worked else "reused"
    parts: list[str] = ["interrupted" if stage.state == "running" and not running else stage.state]
    if stage.total is not None:
        parts.append(share(stage.done, stage.total, stage.unit))
    if running and stage.state == "running":
        left = stage.seconds_left
        parts.append("time left not yet known" if left is None else f"{duration(left)} left")
    return ", ".join(parts)


def _arm(name: str, arm: ArmRecord, folder: ArmFolder) -> Iterator[str]:
    record, seeds = folder.read_search(), folder.finished_seeds()
    trials = [trial for search in record.searches for trial in search.trials]
    budget = record.budget * len(record.searches)
    searched = f"the config of {arm.winner}" if arm.winner else f"{len(trials)} of {budget or '?'} trials"
    yield f"{name}: {searched}, {len(seeds)} of {arm.spec.seeds} seeds"
    for search in record.searches:
        if best := _best_trial(search, record.mode):
            which = f" for run {search.runs[0]}" if search.runs[0] else ""
            yield f"  best trial{which}: validation accuracy {best.val_accuracy:.3f}{_values(best, arm)}"
    for trial in trials:
        if trial.status == "failed":
            yield f"  failed trial{_values(trial, arm)}. {trial.cause}"
    for seed, result in seeds.items():
        if cause := run_record(result).cause:
            yield f"  failed seed {seed}. {cause}"


def _best_trial(search: OneSearch, mode: Mode | None) -> TrialRecord | None:
    """Among equals, the one that the search chose."""
    completed = [trial for trial in search.trials if trial.status == "completed"]
    chosen = (trial for trial in completed if trial.config == search.best_config)
    sign = -1 if mode == "min" else 1
    return next(chosen, None) or max(completed, key=lambda trial: sign * (trial.compared or 0), default=None)


def _values(trial: TrialRecord, arm: ArmRecord) -> str:
    searched = ", ".join(f"{key}={trial.config.get(key)}" for key in arm.space)
    return f" with {searched}" if searched else ""
