"""What each arm cost: its time, its parameters, its memory between tasks, and its search."""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

from orchestrator.report.content.blocks import MISSING, Number, TextTable, kept_bytes, number
from orchestrator.run_folder.results_json import ArmResults, Arms

KEPT = "kept between tasks"
_UNITS = {"B": 1e9, "M": 1e6, "k": 1e3}


class Cost(NamedTuple):
    title: str
    cell: Callable[[ArmResults], Number]


def _training_time(arm: ArmResults) -> Number:
    return number(fmean(arm.training_seconds.values()) if arm.training_seconds else None, digits=1)


def _trained(arm: ArmResults) -> Number:
    return _count(max((seed.parameters.trained for seed in arm.seeds if seed.parameters), default=None))


def _total(arm: ArmResults) -> Number:
    added = max((seed.parameters.added for seed in arm.seeds if seed.parameters), default=None)
    return _count(
        None if added is None or arm.backbone_parameters is None else added + arm.backbone_parameters
    )


def _count(count: int | None) -> Number:
    if count is None:
        return Number(MISSING, None)
    short = (f"{count / size:.1f}{unit}" for unit, size in _UNITS.items() if count >= size)
    return Number(next(short, str(count)), count)


COSTS = {
    "training_time": Cost("training time (s)", _training_time),
    "trained_parameters": Cost("trained parameters", _trained),
    "total_parameters": Cost("total parameters", _total),
    "kept_bytes": Cost(KEPT, kept_bytes),
    "trials": Cost("trials", lambda arm: number(arm.search.budget, digits=0)),
}


def unequal_budgets(groups: Iterable[Iterable[ArmResults]]) -> list[str]:
    """A sentence, if arms within any group did not have the same number of trials."""
    budgets = [{arm.search.budget for arm in arms if arm.search.budget} for arms in groups]
    unequal = [budget for each in budgets if len(each) > 1 for budget in each]
    return [f"Search budgets were unequal: from {min(unequal)} to {max(unequal)} trials."] if unequal else []


def costs_table(arms: Arms) -> TextTable:
    header = ["arm", *(cost.title for cost in COSTS.values())]
    rows = [[name, *(cost.cell(arm) for cost in COSTS.values())] for name, arm in arms.items()]
    return TextTable("costs", "The cost of one final run", header, rows, unequal_budgets([arms.values()]))
