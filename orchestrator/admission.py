"""Entering a sweep's arms into a run folder: new ones extend it, and changed ones are refused."""

import json
from collections.abc import Sequence
from typing import Any

from datagen.errors import UserError
from orchestrator.experiment.loading import Experiment
from orchestrator.plan import ArmPlan
from orchestrator.run_folder import FORMAT, RECORD, STAGES, RunFolder

_OWN_FILES = {RECORD, "arms", "logs", "status.json", "results.json", "trials.parquet", "history"}


def check_folder(run: RunFolder, experiment: str) -> dict[str, Any]:
    """The folder's record, or an empty one. It must be new or hold a run of the same experiment."""
    record = run.read_record()
    if record is None:
        foreign = [name for name in run.folder.names() if name not in _OWN_FILES and not name.startswith(".")]
        if not run.folder.exists("arms") and (foreign or run.folder.exists("results.json")):
            raise UserError(f"{run.folder} holds other files, and no run. Give --out a new or empty folder.")
        return {"format": FORMAT, "experiment": experiment, "arms": {}, "timings": dict.fromkeys(STAGES, 0.0)}
    if record["experiment"] != experiment:
        raise UserError(f"{run.folder} holds a run of {record['experiment']}. Give --out another folder.")
    return record


def changes(record: dict[str, Any], plan: ArmPlan) -> list[str]:
    """How `plan` differs from the arm of that name in the run folder."""
    if plan.arm.name not in record["arms"]:
        return []
    before, now = record["arms"][plan.arm.name]["identity"], json.loads(json.dumps(plan.identity))
    # A key that only one side knows comes from other code, unless it is searched.
    keys = [key for key in {**before, **now} if key.startswith("space.") or (key in before and key in now)]
    changed = [key for key in keys if before.get(key) != now.get(key)]
    # A new name or option brings new content with it, which is not worth a mention.
    changed = [key for key in changed if not key.endswith((".content", ".revision"))] or changed

    def shown(value: Any) -> str:
        return "not set" if value is None else json.dumps(value, ensure_ascii=False)

    return [f"`{key}` was {shown(before.get(key))} and is now {shown(now.get(key))}" for key in changed]


def refuse_changes(run: RunFolder, record: dict[str, Any], plans: Sequence[ArmPlan]) -> None:
    for plan in plans:
        if (found := changes(record, plan)) and run.arm(plan.arm.name).trials.names():
            raise UserError(
                f"{run.folder} holds results of the arm {plan.arm.name}, which has changed: {'; '.join(found)}. "
                "Give --out another folder to keep them, or --redo search to replace them."
            )


def admit(
    run: RunFolder, record: dict[str, Any], experiment: Experiment, plans: Sequence[ArmPlan], redo: str | None
) -> list[str]:
    """Enter `plans` into `record`, remove what `redo` asks for, and return what the user should be told."""
    notices = []
    record["description"] = experiment.description
    for plan in plans:
        name, spec, description = plan.arm.name, plan.arm.spec, plan.data.description
        if changes(record, plan):
            run.arm(name).forget("search")
        elif redo:
            run.arm(name).forget(redo)
        if (search := run.arm(name).read_search()) and search["key"] != plan.key:
            notices.append(
                f"The code of {name} has changed, so it runs again. Earlier results stay in history/."
            )
        if plan.search_tasks < (spec.search.tasks or 0):
            notices.append(
                f"The data has {len(plan.tasks)} tasks, so the search uses those, not {spec.search.tasks}."
            )
        record["arms"][name] = {
            "identity": plan.identity,
            "spec": spec.model_dump(mode="json"),
            "space": plan.arm.space.describe(),
            "varied": plan.arm.varied,
            "kind": description.kind,
            "tasks": [[description.groups[group] for group in groups] for groups in plan.tasks],
            "true_concepts": description.concepts,
            "notes": record["arms"].get(name, {}).get("notes", []),
        }
    return list(dict.fromkeys(notices))
