"""A trial or a seed as a tracker gets it. It has the same id while it runs and once it has finished."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from datagen.common.keys import content_key
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.executors.assignments import Assignment
from orchestrator.plan.arm import ArmPlan
from orchestrator.report.results.searches import searches_in
from orchestrator.run_folder.layout import ArmFolder
from trainables.jobs.epochs import loss_curves
from trainables.jobs.progress import TaskReport

Curves = dict[str, list[tuple[int, float]]]
"""Points by name. Those under `by_task/` count tasks, and the others epochs."""


@dataclass(frozen=True)
class Record:
    id: str
    experiment: str
    name: str
    tags: dict[str, str]
    config: dict[str, Any]
    curves: Curves = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    state: Literal["running", "finished", "failed"] = "running"


class ArmRecords:
    def __init__(self, plan: ArmPlan, folder: ArmFolder) -> None:
        self._plan, self._folder = plan, folder

    def running(self, assignment: Assignment, report: TaskReport) -> Record | None:
        """A trial of several seeds shows the losses of its first, and their mean accuracy once all have ended."""
        is_repeated = assignment.kind == "trial" and len(assignment.jobs) > 1
        if is_repeated and report.folder != assignment.jobs[0].folder:
            return None
        kind, _, number = report.label.rpartition("/")[2].partition("-")
        by_task = {} if is_repeated else {"val_accuracy": report.val_curve}
        record = self._record(kind, number, assignment.configs[report.label], report.folder)
        return replace(record, curves=_curves(report.losses, report.loss_terms, by_task))

    def trials(self, known: set[str]) -> Iterator[Record]:
        """The finished ones whose ids are not `known`."""
        if not (search := self._folder.read_search()):
            return
        arm = {"search": {"others": [], **search}, "best_config": search["best_config"]}
        for own in searches_in(arm):
            for trial in own.trials:
                folder = self._folder.trials / trial["run"] if trial.get("run") else None
                record = self._record("trial", own.trial_name(trial["number"]), trial["config"], folder)
                if record.id not in known:
                    metrics = {key: trial.get(key) for key in ("val_accuracy", "score")}
                    by_task = {"val_accuracy": trial["val_curve"]}
                    yield _ended(record, folder, by_task, metrics, failed=trial["status"] == "failed")

    def seeds(self, arm: Mapping[str, Any]) -> Iterator[Record]:
        """`arm` is its entry in `results.json`."""
        finals = self._folder.seed_results()
        for seed in (*arm["seeds"], *arm["failed_seeds"]):
            folder = finals[seed["seed"]].folder
            by_task, metrics = (
                _with_accuracy(seed.get(key, {}), arm["headline"]) for key in ("curves", "metrics")
            )
            record = self._record("seed", str(seed["seed"]), seed["config"], folder)
            yield _ended(record, folder, by_task, metrics, failed="cause" in seed)

    def _record(self, kind: str, number: str, config: dict[str, Any], folder: Folder | None) -> Record:
        name, spec = self._plan.arm.name, self._plan.arm.spec
        generation = self._folder.final_file if kind == "seed" else ""
        data = Path(spec.data.path or spec.data.curriculum or spec.data.source).name
        return Record(
            id=content_key(str(self._folder.folder), kind, config, folder and folder.name, generation)[:16],
            experiment=self._plan.experiment,
            name=f"{name}/{kind}-{number}",
            tags={"arm": name, "kind": kind, "method": spec.method},
            config={**config, "backbone": spec.backbone.name, "data": data},
        )


def _ended(
    record: Record, folder: Folder | None, by_task: dict[str, Any], metrics: dict[str, Any], failed: bool
) -> Record:
    meta = Result(folder).meta() if folder and Result(folder).is_complete() else {}
    by_task = {"val_accuracy": meta.get("val_accuracy", []), **by_task}
    return replace(
        record,
        curves=_curves(meta.get("losses", []), meta.get("loss_terms", {}), by_task),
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
        curves[f"by_task/{metric}"] = [(task, own) for task, own in enumerate(values, 1) if own is not None]
    return curves


def _with_accuracy(by_metric: dict[str, Any], headline: str) -> dict[str, Any]:
    """A tracker shows the table's leading figure under the table's name for it."""
    return {"accuracy": by_metric[headline], **by_metric} if headline in by_metric else by_metric
