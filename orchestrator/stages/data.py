"""The data stage: draw or read every sample into the cache."""

from collections.abc import Sequence

from orchestrator.compute import Compute
from orchestrator.monitor import Monitor
from orchestrator.plan import ArmPlan, DataSet
from orchestrator.stages.context import Sweep, holding


def data_sets(plans: Sequence[ArmPlan]) -> list[DataSet]:
    return list({plan.data.stored.key: plan.data for plan in plans}.values())


def check_sources(plans: Sequence[ArmPlan], redo: bool) -> None:
    """Have each source that must be read say what it lacks, such as SWI-Prolog."""
    for data in data_sets(plans):
        if hasattr(data.source, "check") and (redo or data.missing_groups()):
            data.source.check()


def run(sweep: Sweep) -> None:
    for data in data_sets(sweep.plans):
        store(data, sweep.compute, sweep.monitor, redo="data" in sweep.redo)


def store(data: DataSet, compute: Compute, monitor: Monitor, redo: bool = False) -> None:
    if not (redo or data.missing_groups()):
        return
    with holding(data.stored.folder, monitor):
        if redo:
            data.stored.folder.clear()
        if not (missing := data.missing_groups()):
            return
        compute.connect()
        from datagen.pipelines import write_groups

        total = len(data.description.groups)
        finished: list[int] = []
        unit = "tasks" if data.description.kind == "binary" else "classes"
        with monitor.tracking(unit, total, lambda: total - len(missing) + len(finished)):
            for group in write_groups(compute.name, data.source, data.stored, missing):
                finished.append(group)
