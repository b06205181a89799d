"""A trial or a seed as a tracker gets it. It has the same id while it runs and once it has finished."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from datagen.common.keys import content_key
from datagen.common.records import Config
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.engine.assignments import Assignment
from orchestrator.plan.arm import ArmPlan
from orchestrator.run_folder.layout import ArmFolder
from orchestrator.run_folder.results_json import ArmResults
from trainables.evaluation.run_record import RunRecord, run_record
from trainables.jobs.loss_curves import loss_curves
from trainables.jobs.progress import TaskReport

_Value = TypeVar("_Value")
Curves = dict[str, list[tuple[int, float]]]
"""Points by name. Those under `by_task/` count tasks, and the others epochs."""


@dataclass(frozen=True)
class TrackedRun:
    id: str
    experiment: str
    name: str
    tags: dict[str, str]
    config: Config
    curves: Curves = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    state: Literal["running", "finished", "failed"] = "running"


class ArmRecords:
    def __init__(self, plan: ArmPlan, folder: ArmFolder) -> None:
        self._plan, self._folder = plan, folder

    def running(self, assignment: Assignment, report: TaskReport) -> TrackedRun | None:
        """A trial of several seeds shows the losses of its first, and their mean accuracy once all have ended."""
        is_repeated = assignment.kind == "trial" and len(assignment.jobs) > 1
        if is_repeated and report.folder != assignment.jobs[0].folder:
            return None
        kind, _, number = report.label.rpartition("/")[2].partition("-")
        by_task = {} if is_repeated else {"val_accuracy": report.val_curve}
        record = self._record(kind, number, assignment.configs[report.label], report.folder)
        return replace(record, curves=_curves(report.losses, report.loss_terms, by_task))

    def trials(self, known: set[str]) -> Iterator[TrackedRun]:
        """The finished ones whose ids are not `known`."""
        for search in self._folder.read_search().searches:
            for trial in search.trials:
                folder = self._folder.trials / trial.run if trial.run else None
                record = self._record("trial", search.trial_name(trial), trial.config, folder)
                if record.id not in known:
                    metrics = {"val_accuracy": trial.val_accuracy, "score": trial.score}
                    yield _ended(
                        record, folder, {"val_accuracy": trial.val_curve}, metrics, trial.status == "failed"
                    )

    def seeds(self, arm: ArmResults) -> Iterator[TrackedRun]:
        folders = {seed: result.folder for seed, result in self._folder.seed_results().items()}
        for seed in arm.seeds:
            record = self._record("seed", str(seed.seed), seed.config, folders[seed.seed])
            by_task, metrics = (
                _with_accuracy(seed.curves, arm.headline),
                _with_accuracy(seed.metrics, arm.headline),
            )
            yield _ended(record, folders[seed.seed], by_task, metrics, failed=False)
        for failed in arm.failed_seeds:
            record = self._record("seed", str(failed.seed), failed.config, folders[failed.seed])
            yield _ended(record, folders[failed.seed], {}, {}, failed=True)

    def _record(self, kind: str, number: str, config: Config, folder: Folder | None) -> TrackedRun:
        name, spec = self._plan.arm.name, self._plan.arm.spec
        generation = self._folder.final_file if kind == "seed" else ""
        data = Path(spec.data.path or spec.data.curriculum or spec.data.source).name
        return TrackedRun(
            id=content_key(str(self._folder.folder), kind, config, folder and folder.name, generation)[:16],
            experiment=self._plan.experiment,
            name=f"{name}/{kind}-{number}",
            tags={"arm": name, "kind": kind, "method": spec.method},
            config={**config, "backbone": spec.backbone.name, "data": data},
        )


def _ended(
    record: TrackedRun,
    folder: Folder | None,
    by_task: Mapping[str, Sequence[float | None]],
    metrics: Mapping[str, float | None],
    failed: bool,
) -> TrackedRun:
    run = run_record(Result(folder)) if folder and Result(folder).is_complete() else RunRecord()
    by_task = {"val_accuracy": run.val_accuracy, **by_task}
    return replace(
        record,
        curves=_curves(run.losses, run.loss_terms, by_task),
        metrics={key: value for key, value in metrics.items() if value is not None},
        state="failed" if failed else "finished",
    )


def _curves(
    losses: Sequence[Sequence[float]], terms: Mapping[str, Any], by_task: Mapping[str, Sequence[float | None]]
) -> Curves:
    curves: Curves = {"loss": []}
    for task in range(len(losses)):
        for tag, points in loss_curves(losses, task, terms.get(str(task), {})).items():
            curves.setdefault(tag, []).extend(points)
    for metric, values in by_task.items():
        curves[f"by_task/{metric}"] = [
            (task, value) for task, value in enumerate(values, 1) if value is not None
        ]
    return curves


def _with_accuracy(by_metric: dict[str, _Value], headline: str) -> dict[str, _Value]:
    """A tracker shows the table's leading figure under the table's name for it."""
    return {"accuracy": by_metric[headline], **by_metric} if headline in by_metric else by_metric
