"""The searches of one arm. A final run's config is chosen on nothing but what that run may know early on."""

from dataclasses import dataclass, replace

from datagen.common.keys import content_key
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.protocol import tasks_of
from trainables.training.stream_plan import StreamPlan


@dataclass(frozen=True)
class SearchPlan:
    runs: tuple[int, ...]
    """The final runs whose early tasks, shots and fold are the same, and which so share its trials."""
    variation: str
    """A key of those. It is empty for the first seed's, without folds."""


def searches_of(plan: ArmPlan, runs: int, trials: int) -> list[SearchPlan]:
    """The first is that of the first run. With one trial there is no choice, so one search serves all."""
    numbers = range(plan.first_run, plan.first_run + runs)
    if trials == 1:
        return [SearchPlan(tuple(numbers), "")]
    usual, folds = _early_data(plan, 0, None), plan.arm.spec.data.folds
    by_data: dict[str, list[int]] = {}
    for run in numbers:
        seed, fold = divmod(run, folds) if folds else (run, None)
        by_data.setdefault(_early_data(plan, seed, fold), []).append(run)
    return [SearchPlan(tuple(sharing), "" if key == usual else key) for key, sharing in by_data.items()]


def stream_of_trials(plan: ArmPlan, search: SearchPlan) -> StreamPlan:
    """Once the data stage is done. With folds, a trial lacks the training images that its fold tests."""
    stream = replace(plan.final_stream(search.runs[0]), ties=()) if search.variation else plan.stream
    return stream.for_search(plan.search_tasks, all_concepts=plan.arm.needs.all_concepts)


def _early_data(plan: ArmPlan, seed: int, fold: int | None) -> str:
    data = plan.arm.spec.data
    tasks = [sorted(task) for task in tasks_of(data, plan.data.description, seed)[: plan.search_tasks]]
    has_shots = data.shots and (data.shots_in == "all" or len(tasks) > 1)
    order = None if plan.joint and not has_shots else tasks
    return content_key(order, seed if has_shots else None, fold)
