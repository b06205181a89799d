"""The decision to resume. A new arm extends a run folder, an unchanged one goes on, and a changed one is refused or
replaces the old. Each stage then skips the results that it finds.
"""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.common.records import Config
from datagen.features.backbones.spec import TRAINING_KEYS
from orchestrator.plan.arm import ORDER, ArmPlan
from orchestrator.run_folder.layout import RECORD, RESULTS, SOURCE, ArmFolder, RunFolder
from orchestrator.run_folder.run_json import STAGES, ArmRecord, Replacing, Storage, SweepRecord
from orchestrator.upgrade.faults import faults_of, in_words, todays_identity

_OWN_FILES = {
    RECORD,
    "arms",
    SOURCE,
    "logs",
    "status.json",
    RESULTS,
    "trials.parquet",
    "history",
    "tracked.json",
}
_FIRST_STAGE = {
    "data.content": "data",
    **{f"backbone.{key}": "search" for key in TRAINING_KEYS},
    **dict.fromkeys(("backbone", "objects", "precision", "teacher"), "features"),
}
"""The first stage that a key, or its section, changes. Any other leaves images and features alone."""
_REDONE = {
    "data": "--redo data will write the data, concepts and features in the cache again.",
    "features": "--redo features will write the features in the cache again.",
    "report": "--redo report will replace the metrics and the report. Trials and models stay.",
}


class Admission:
    """The arms of one sweep in a run folder's record. Nothing is written before `save`."""

    def __init__(self, run: RunFolder, experiment: str, redo: str | None) -> None:
        self.run, self.redo = run, redo
        self.record = run.read_record() or self._new_record(experiment)
        if self.record.experiment != experiment:
            raise UserError(
                f"{run.folder} holds a run of {self.record.experiment}. Give --out another folder."
            )
        self.entries: dict[str, ArmRecord] = {}
        """What the sweep works on: each arm's entry, or its replacement."""
        self._begins_a_correction = False
        self._replaced: list[tuple[ArmFolder, str]] = []
        self.notices = [_REDONE[redo]] if redo in _REDONE else []

    @property
    def folders(self) -> dict[str, ArmFolder]:
        return {name: self.run.arm(name, entry) for name, entry in self.entries.items()}

    def precisions(self) -> dict[str, str]:
        """Each arm's recorded precision, which `auto` keeps on other hardware."""
        arms = {**self.record.arms, **self.record.replacements}
        return {name: arm.identity["precision"] for name, arm in arms.items()}

    def take_notices(self) -> list[str]:
        """What the user has not been told yet."""
        notices, self.notices = list(dict.fromkeys(self.notices)), []
        return notices

    def is_replacing(self, name: str) -> bool:
        return self.entries[name] is not self.record.arms[name]

    def admit(self, plans: Sequence[ArmPlan]) -> None:
        faults = {plan.arm.name: self._faults(plan, self.record.arms) for plan in plans}
        waiting = [plan.arm.name for plan in plans if self._is_under_way(plan)]
        outdated = {name: found for name, found in faults.items() if found and name not in waiting}
        if outdated and self._first_redone != "search":
            reasons = "".join(f"\n  {in_words(name, found)}" for name, found in outdated.items())
            flags = "".join(f"--arm {shlex.quote(name)} " for name in outdated)
            raise UserError(
                f"{self.run.folder} holds results that are now known to be wrong:{reasons}\n"
                f"To compute them again, add {flags}--redo search. The old results and models stay in the folder."
            )
        for plan in plans:
            self._admit(plan, is_outdated=bool(faults[plan.arm.name]), is_under_way=plan.arm.name in waiting)

    def _faults(self, plan: ArmPlan, entries: dict[str, ArmRecord]) -> list[str]:
        if (entry := entries.get(plan.arm.name)) is None:
            return []
        folder = self.run.arm(plan.arm.name, entry)
        return faults_of(entry, folder, plan) if folder.trials.names() else []

    def _is_under_way(self, plan: ArmPlan) -> bool:
        """Whether an earlier command began the replacement that this one asks for."""
        waiting = self.record.replacements
        if (begun := waiting.get(plan.arm.name)) is None or not begun.replaces or self._faults(plan, waiting):
            return False
        is_same = begun.code == plan.code and not _changed_keys(todays_identity(begun, plan), plan)
        return is_same and self._first_redone in (None, begun.replaces.stage)

    def _admit(self, plan: ArmPlan, is_outdated: bool, is_under_way: bool) -> None:
        name, arms, waiting = plan.arm.name, self.record.arms, self.record.replacements
        old, begun = arms.get(name), waiting.get(name)
        if old is None or not self.run.arm(name, old).has_results():
            arm = arms[name] = _record_of(plan, Storage(key=plan.key, keyed=list(plan.arm.space.axes)))
        elif begun and is_under_way:
            arm = waiting[name] = _resumed(begun, plan)
            self.notices.append(
                f"The replacement of {name} goes on. Its old results stay until that is whole."
            )
        elif is_outdated:
            arm = waiting[name] = self._correction(plan, old, begun)
        elif replacement := self._replacement(plan, old, begun):
            arm = waiting[name] = replacement
        else:
            arm = arms[name] = _resumed(old, plan)
        self.entries[name] = arm
        if plan.search_tasks < (asked := plan.arm.spec.search.tasks or 0):
            self.notices.append(
                f"The search uses all the tasks of the data: {len(plan.tasks)}, and not {asked}."
            )

    def save(self) -> None:
        """What a replacement has taken the place of is removed only once the record no longer names it."""
        if self._begins_a_correction:
            self._begins_a_correction = False
            # Without readable results, the final runs that they were made from still stay.
            with suppress(FileNotFoundError, ValueError):
                self.run.keep_in_history(self.run.folder.read_json(RESULTS))
        self.run.write_record(self.record)
        while self._replaced:
            folder, path = self._replaced.pop()
            folder.folder.delete(path)

    def settle(self, name: str, stage: str) -> None:
        """After an arm's `stage`: put a whole replacement in place. The next `save` makes that last."""
        if not (replaces := (arm := self.entries[name]).replaces):
            return
        old, new = self.run.arm(name, self.record.arms[name]), self.run.arm(name, arm)
        searched = new.read_search().best_config is not None
        if (stage == "search" and searched and not old.models()) or (stage == "final" and new.models()):
            self.record.arms[name], arm.replaces = self.record.replacements.pop(name), None
            self._replaced += [(old, path) for path in replaces.paths]
        elif stage == "final":
            self.notices.append(f"The new runs of {name} all failed, so its old results stay.")

    def _new_record(self, experiment: str) -> SweepRecord:
        folder = self.run.folder
        foreign = [name for name in folder.names() if name not in _OWN_FILES and not name.startswith(".")]
        if not folder.exists("arms") and (foreign or folder.exists(RESULTS)):
            raise UserError(f"{folder} holds other files, and no run. Give --out a new or empty folder.")
        return SweepRecord(experiment=experiment)

    @property
    def _first_redone(self) -> str | None:
        """The first redone stage that stores in the run folder."""
        return self.redo and max(self.redo, "search", key=STAGES.index)

    def _correction(self, plan: ArmPlan, old: ArmRecord, begun: ArmRecord | None) -> ArmRecord:
        """What is to replace an outdated arm. Nothing of that is deleted."""
        number = 1 + (begun or old).stored.final
        key, keyed = content_key(plan.key, number), list(plan.arm.space.axes)
        self._begins_a_correction = True
        self.notices.append(f"{plan.arm.name} is computed again. Its earlier results stay in history/.")
        stored = Storage(key=key, keyed=keyed, search=number, final=number)
        return _record_of(plan, stored, Replacing(stage="search", paths=[]))

    def _replacement(self, plan: ArmPlan, old: ArmRecord, begun: ArmRecord | None) -> ArmRecord | None:
        """What is to replace `old`, if `redo` or new code asks for it."""
        name, first = plan.arm.name, self._first_redone
        self._refuse_changes(plan, old)
        if first == "report" or (first is None and old.code == plan.code):
            return None
        folder, number = self.run.arm(name, old), 1 + (begun or old).stored.final
        stored, paths = old.stored.model_copy(update={"final": number}), [folder.final_file]
        if first != "final":
            stored.key = content_key(plan.key, number) if first else plan.key
            stored.keyed, stored.search = list(plan.arm.space.axes), number
            paths.append(folder.search_file)
        if first is None:
            self.notices.append(
                f"The code of {name} has changed, so it runs again. Earlier results stay in history/."
            )
        else:
            parts = ("seeds", "metrics", "trials") if first == "search" else ("seeds", "metrics")
            paths += [f"{part}/{inner}" for part in parts for inner in (folder.folder / part).names()]
            trials = f"{len(folder.read_search().trials)} trials and " if first == "search" else ""
            self.notices.append(
                f"--redo {self.redo} will replace the {trials}{len(folder.models())} final models of {name}, "
                "once the new ones are whole."
            )
        return _record_of(plan, stored, Replacing(stage=first or "search", paths=paths))

    def _refuse_changes(self, plan: ArmPlan, old: ArmRecord) -> None:
        identity = todays_identity(old, plan)
        keys = _changed_keys(identity, plan)
        found = list(_in_words(keys, {**plan.usual, **identity}, plan.identity))
        if self.redo and old.code != plan.code and not found:
            found = ["its code is new"]
        stages = [_FIRST_STAGE.get(key) or _FIRST_STAGE.get(key.partition(".")[0], "search") for key in keys]
        needed = min(stages, key=STAGES.index, default="search")
        if found and (self.redo is None or STAGES.index(self.redo) > STAGES.index(needed)):
            too_late = f" That reaches further back than --redo {self.redo}." if self.redo else ""
            raise UserError(
                f"{self.run.folder} holds results of the arm {plan.arm.name}, which has changed: "
                f"{'; '.join(found)}.{too_late} Give --out another folder to keep them, "
                f"or --redo {needed} to replace them."
            )


def _record_of(plan: ArmPlan, stored: Storage, replaces: Replacing | None = None) -> ArmRecord:
    return ArmRecord(**dict(plan.describe()), stored=stored, replaces=replaces)


def _resumed(arm: ArmRecord, plan: ArmPlan) -> ArmRecord:
    """It may have more seeds or trials than before."""
    resumed = _record_of(plan, arm.stored, arm.replaces)
    resumed.notes, resumed.data_notes, resumed.card = arm.notes, arm.data_notes, arm.card
    return resumed


def _changed_keys(identity: Config, plan: ArmPlan) -> list[str]:
    """A key that `identity` lacks was at its default. One that the plan lacks is gone."""
    before, now = {**plan.usual, **identity}, plan.identity
    open_ended = ("space.", "data.options.", "objects.", "from", ORDER)
    keys = [key for key in {**before, **now} if key.startswith(open_ended) or (key in before and key in now)]
    return [key for key in keys if before.get(key) != now.get(key)]


def _in_words(keys: list[str], before: Config, now: Config) -> Iterator[str]:
    def shown(value: Any) -> str:
        return "not set" if value is None else json.dumps(value, ensure_ascii=False)

    # A new name or option brings new content with it, which is not worth a mention.
    for key in [key for key in keys if not key.endswith((".content", ".revision"))] or keys:
        yield f"`{key}` was {shown(before.get(key))} and is now {shown(now.get(key))}"
