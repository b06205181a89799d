"""What a sweep was asked to do, checked before any file is read."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from datagen.common.errors import UserError, suggest
from datagen.common.records import Config
from orchestrator.experiment.files import GIVEN, Setting
from orchestrator.run_folder.run_json import STAGES


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags that decide which results there are, and what their numbers are."""

    experiment: str | Config
    """Its name or file, or what a file would hold."""
    arms: Sequence[str]
    settings: Sequence[Setting]
    smoke: bool
    until: str
    redo: str | None
    evaluate_on: str

    def __post_init__(self) -> None:
        _check_choice("--until", self.until, STAGES)
        _check_choice("--redo", self.redo, STAGES)
        _check_choice("--evaluate-on", self.evaluate_on, ("test", "val"))
        if self.redo and self.until not in self.redone:
            raise UserError(f"--until {self.until} stops before --redo {self.redo}. Change one of them.")

    @property
    def stages(self) -> tuple[str, ...]:
        return STAGES[: STAGES.index(self.until) + 1]

    @property
    def redone(self) -> tuple[str, ...]:
        return STAGES[STAGES.index(self.redo) :] if self.redo else ()

    @property
    def command(self) -> str:
        """A command that gives the same numbers. It leaves out where things are stored and run."""
        file = self.experiment if isinstance(self.experiment, str) else f"{GIVEN}.yaml"
        words = ["python", "-m", "orchestrator.sweep", file]
        if self.smoke:
            words.append("--smoke")
        for arm in self.arms:
            words += ["--arm", arm]
        for setting in self.settings:
            words += ["--set", setting.assignment()]
        if self.evaluate_on == "val":
            words += ["--evaluate-on", "val"]
        if isinstance(self.experiment, str):
            return shlex.join(words)
        return f"printf %s {shlex.quote(json.dumps(self.experiment))} > {file} && {shlex.join(words)}"


def _check_choice(flag: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UserError(f"{flag} cannot be {value!r}. {suggest(value, choices)}")
