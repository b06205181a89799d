"""How far a sweep has come, from its run folder alone."""

from collections.abc import Iterator
from typing import Any

from datagen.storage.lock import is_held
from orchestrator.report.results.searches import trial_score
from orchestrator.run_folder.display import duration, share
from orchestrator.run_folder.layout import STAGES, ArmFolder, RunFolder
from orchestrator.run_folder.monitor import STATUS


def describe_progress(run: RunFolder) -> Iterator[str]:
    running = is_held(run.folder)
    if running and run.read_record() is None:
        yield f"{run.folder}: starting"
        return
    record = run.record()
    try:
        status = run.folder.read_sealed(STATUS)
    except (FileNotFoundError, ValueError):
        status = {"stages": {}, "failure": None}
    yield f"{record['experiment']}: {'running' if running else _ending(status['stages'])}"
    for stage in STAGES:
        yield f"  {stage:<9} {_stage(status['stages'].get(stage), running)}"
    if running and status.get("seconds_left"):
        yield f"  about {duration(status['seconds_left'])} left in all"
    if status["failure"]:
        yield f"\nIt stopped with: {status['failure']}"
    for name, arm in record["arms"].items():
        yield ""
        yield from _arm(name, arm, run.arm(name, arm))
        if new := record["replacements"].get(name):
            yield from _arm("to be replaced by", new, run.arm(name, new))


def _ending(stages: dict[str, dict[str, Any]]) -> str:
    if not stages or any(stage["state"] != "done" for stage in stages.values()):
        return "stopped; the same command resumes it"
    return "finished" if STAGES[-1] in stages else f"stopped after {list(stages)[-1]}"


def _stage(state: dict[str, Any] | None, running: bool) -> str:
    if state is None:
        return "not begun"
    if state["state"] == "done":
        return f"done in {duration(state['seconds'])}" if state["worked"] else "reused"
    parts = ["interrupted" if state["state"] == "running" and not running else state["state"]]
    if "total" in state:
        parts.append(share(state["done"], state["total"], state["unit"]))
    if parts[0] == "running":
        left = state.get("seconds_left")
        parts.append("time left not yet known" if left is None else f"{duration(left)} left")
    return ", ".join(parts)


def _arm(name: str, arm: dict[str, Any], folder: ArmFolder) -> Iterator[str]:
    search, seeds = folder.read_search() or {"trials": [], "budget": 0}, folder.finished_seeds()
    searches = [search, *search.get("others", [])]
    trials, budget = [trial for own in searches for trial in own["trials"]], search["budget"] * len(searches)
    yield f"{name}: {len(trials)} of {budget or '?'} trials, {len(seeds)} of {arm['spec']['seeds']} seeds"
    for own in searches:
        if best := _best_trial(own, search.get("mode")):
            which = f" for run {own['runs'][0]}" if own is not search else ""
            yield f"  best trial{which}: validation accuracy {best['val_accuracy']:.3f}{_values(best, arm)}"
    for trial in trials:
        if trial["status"] == "failed":
            yield f"  failed trial{_values(trial, arm)}. {trial['cause']}"
    for seed, result in seeds.items():
        if cause := result.meta().get("cause"):
            yield f"  failed seed {seed}. {cause}"


def _best_trial(search: dict[str, Any], mode: str | None) -> dict[str, Any] | None:
    """Among equals, the one that the search chose."""
    completed = [trial for trial in search["trials"] if trial["val_accuracy"] is not None]
    chosen = (trial for trial in completed if trial["config"] == search["best_config"])
    sign = -1 if mode == "min" else 1
    return next(chosen, None) or max(
        completed, key=lambda trial: sign * (trial_score(trial) or 0), default=None
    )


def _values(trial: dict[str, Any], arm: dict[str, Any]) -> str:
    searched = ", ".join(f"{key}={trial['config'].get(key)}" for key in arm["space"])
    return f" with {searched}" if searched else ""
