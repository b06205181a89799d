"""A run folder's `source/`: its experiment with all layers resolved, and the user's files that this names."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from datagen.common.keys import content_key
from datagen.common.modules import source_files
from datagen.common.records import Config
from datagen.common.trust import note_copies_as_run
from datagen.kandy.config import portable_config
from datagen.storage.result import DamagedResultError, Result
from datagen.tables.class_lists import ORIGIN
from orchestrator.experiment.ablations import why_settled
from orchestrator.experiment.arms import CheckedArm
from orchestrator.experiment.dotted import flatten, nest
from orchestrator.experiment.files import is_plain
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.vocabulary import Extraction
from orchestrator.run_folder.layout import SOURCE, RunFolder
from trainables.registry import locate_method

_INPUTS = "inputs"
_SMALL_FILES = ("concepts.file", "concepts.aliases", "concepts.subset", "data.curriculum", "data.config")
"""They are part of the experiment. Tables about single images are part of the data."""
_LEFT_OUT = ("track", "skip", "note", "paper.", "concepts.endpoint", "concepts.key_variable")
_TARGET = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")


class KeptSource:
    """It reads the user's files at once, so that an edit during the sweep is not taken for what ran."""

    def __init__(self, run: RunFolder, arms: Sequence[CheckedArm]) -> None:
        self._stored = Result(run.folder / SOURCE)
        self._arms = {arm.name: _Arm(arm) for arm in arms}
        self._written: set[str] = set()

    def add(self, experiment: str, description: str, plans: Sequence[ArmPlan]) -> None:
        """Store the new ones of `plans` whose concepts are known, beside the arms of earlier commands."""
        waiting = (plan for plan in plans if plan.arm.name not in self._written)
        if not (new := [plan for plan in waiting if not plan.concepts or plan.concepts.known]):
            return
        before, arms = self._earlier()
        files, name = dict(before), f"{experiment}.yaml"
        for plan in new:
            arm = self._arms[plan.arm.name]
            arms[plan.arm.name] = arm.resolved(plan)
            files |= arm.files
        files[name] = _as_yaml(description, arms).encode(errors="backslashreplace")
        if files != before:
            self._stored.write(files, {"experiment": name, "arms": arms})
        self._written.update(plan.arm.name for plan in new)

    def _earlier(self) -> tuple[dict[str, bytes], dict[str, Config]]:
        try:
            return {name: self._stored.read(name) for name in self._stored.files()}, self._stored.meta()[
                "arms"
            ]
        except DamagedResultError:
            return {}, {}


def _as_yaml(description: str, arms: dict[str, Config]) -> str:
    """A line for each key. Its value is JSON, which is YAML too."""
    as_json = partial(json.dumps, ensure_ascii=False)
    lines = [f"description: {as_json(description)}", "arms:"]
    for name, settings in arms.items():
        lines.append(f"  {as_json(name)}:")
        for key, value in settings.items():
            plain_key = key if is_plain(key, r"[\w.]+") else as_json(key)
            lines.append(f"    {plain_key}: {as_json(value)}")
    return "\n".join([*lines, ""])


class _Arm:
    def __init__(self, arm: CheckedArm) -> None:
        self._arm, self.files = arm, dict[str, bytes]()
        for target in _own_code(arm):
            self.files |= source_files(target.partition(":")[0])
        note_copies_as_run(self.files)
        self._settings = {
            key: self._copied(key, value)
            for key, value in arm.settings.items()
            if not key.startswith(_LEFT_OUT)
        }

    def resolved(self, plan: ArmPlan) -> Config:
        """With what the hardware and a language model decided."""
        spec, settings = self._arm.spec, {**self._settings, "precision": plan.features.precision}
        settings |= flatten(spec.model_dump(mode="json", include={"paper", "note"}, exclude_defaults=True))
        if plan.concepts and isinstance(plan.concepts.origin, Extraction) and (lists := plan.concepts.known):
            content = json.dumps({ORIGIN: lists.origin, **lists.by_class}, indent=1).encode()
            settings["concepts.file"] = self._keep({"concepts.json": content}, "concepts.json")
        if winner := self._arm.winner:
            chosen = {f"fixed.{key}" for key in self._arm.space.axes}
            named = {
                key: value for key, value in settings.items() if key not in chosen and not why_settled(key)
            }
            settings = {"from": winner, **named}
        return json.loads(json.dumps(settings, default=str))

    def _copied(self, key: str, value: Any) -> Any:
        is_curriculum = key == "data.path" and str(value).lower().endswith((".yml", ".yaml"))
        if key not in _SMALL_FILES and not (is_curriculum and self._arm.spec.data.source == "kandy"):
            return value
        if key == "concepts.file" and isinstance(value, list):
            return [self._copied(key, each) for each in value]
        if not (isinstance(value, str) and (path := Path(value)).is_absolute() and path.is_file()):
            return value
        files = portable_config(path) if key == "data.config" else {path.name: path.read_bytes()}
        return self._keep(files, path.name)

    def _keep(self, files: dict[str, bytes], main: str) -> str:
        folder = f"{_INPUTS}/{content_key({name: data.hex() for name, data in files.items()})}"
        self.files |= {f"{folder}/{name}": data for name, data in files.items()}
        return f"{folder}/{main}"


def _own_code(arm: CheckedArm) -> Iterator[str]:
    """Each `module:Name` that the arm names, in any key."""
    yield locate_method(arm.spec.method)
    yield from arm.method.imports(arm.method.Config.model_validate(nest(arm.defaults)))
    yield from named_code(arm.settings)


def named_code(value: Any) -> Iterator[str]:
    """The texts of the form `module:Name` among settings. A data set's `hf:NAME` is none."""
    if isinstance(value, dict):
        yield from named_code([inner for key, inner in value.items() if key not in ("data.path", "note")])
    elif isinstance(value, list):
        yield from (target for inner in value for target in named_code(inner))
    elif isinstance(value, str) and _TARGET.fullmatch(value):
        yield value
