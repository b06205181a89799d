"""Settings laid over one another: extended files, the file, `smoke`, the command line. The last one wins."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from datagen.errors import UserError, suggest
from orchestrator.experiment.dotted import leaves
from orchestrator.experiment.files import ExperimentFile, Setting
from orchestrator.experiment.schema import Arm
from trainables.registry import method_class

_OPEN_SECTIONS = ("fixed", "space")
_FILE_KEYS = ("arms", "description", "extend", "only", "smoke")
_OPTIONS = "data.options."
_ARM_KEYS = [key for key in leaves(Arm) if key not in _OPEN_SECTIONS]


@dataclass
class Draft:
    """One arm's settings, not yet checked. The method's own keys start with `fixed.` or `space.`."""

    name: str
    origin: str
    settings: dict[str, Setting] = field(default_factory=dict)
    varied: dict[str, Setting] = field(default_factory=dict)
    """For each key under `vary`, its list of values."""
    repeat_of: dict[str, Any] | None = None
    """For one repeat of a varied arm: its `family`, and its `values`."""

    def method_keys(self) -> list[str]:
        if "method" not in self.settings:
            raise UserError(
                f"{self.origin}: the arm {self.name!r} has no `method`. Add one, such as `method: cem`."
            )
        method = self.settings["method"]
        try:
            return list(leaves(method_class(str(method.value)).Config))
        except UserError as error:
            raise UserError(f"{method.origin}: {error}") from None

    def take(self, setting: Setting) -> bool:
        """Apply `setting` if the arm has its key. A fixed value ends any search or study of that key."""
        if setting.key.startswith("vary."):
            key = setting.key.removeprefix("vary.").removeprefix("fixed.")
            if has_key := any(
                f"{known}.".startswith(f"{key}.") for known in (*_ARM_KEYS, *self.method_keys())
            ) or key.startswith(_OPTIONS):
                self.varied[key] = setting
            return has_key
        self.varied.pop(setting.key.removeprefix("fixed."), None)
        if setting.key in _ARM_KEYS or setting.key.startswith(_OPTIONS):
            self.settings[setting.key] = setting
            if setting.key == "method":  # Another method drops the values that it has no key for.
                kept = {
                    *_ARM_KEYS,
                    *(f"{part}.{key}" for part in _OPEN_SECTIONS for key in self.method_keys()),
                }
                self.settings = {
                    key: value
                    for key, value in self.settings.items()
                    if key in kept or key.startswith(_OPTIONS)
                }
            return True
        section, _, key = setting.key.partition(".")
        if section not in _OPEN_SECTIONS:
            section, key = "fixed", setting.key
        if key not in self.method_keys():
            return False
        self.settings.pop(f"space.{key}", None)
        self.settings[f"{section}.{key}"] = replace(setting, key=f"{section}.{key}")
        return True


def drafts_of(files: Sequence[ExperimentFile]) -> dict[str, Draft]:
    """The arms of the last of `files`. Within a file, an arm's own settings win over those at the top."""
    drafts: dict[str, Draft] = {}
    inherited: list[Setting] = []
    for file in files:
        if file.only:
            for name in file.only.value:
                if name not in drafts:
                    raise UserError(
                        f"{file.only.origin}: no arm {name!r} is inherited. {suggest(name, drafts)}"
                    )
            drafts = {name: draft for name, draft in drafts.items() if name in file.only.value}
        used: set[str] = set()
        for name in {**drafts, **file.arms}:
            earlier = [] if name in drafts else inherited
            draft = drafts.setdefault(name, Draft(name, file.places.get(name, "")))
            own = file.arms.get(name, [])
            # The method comes first, since it decides which other keys the arm has.
            for setting in [s for s in (*earlier, *file.shared, *own) if s.key == "method"][-1:]:
                draft.take(setting)
            for setting in earlier:
                if setting.key != "method":
                    draft.take(setting)
            used |= {s.key for s in _in_order(file.shared) if s.key == "method" or draft.take(s)}
            apply(own, {name: draft})
        for setting in file.shared if drafts else []:
            if setting.key not in used:
                raise _unknown(setting, drafts.values(), *_FILE_KEYS)
        inherited += _in_order(file.shared)
    if not drafts:
        raise UserError(f"{files[-1].path}: the experiment has no `arms`. Add at least one.")
    return drafts


def apply_smoke(files: Sequence[ExperimentFile], drafts: dict[str, Draft]) -> None:
    """An inherited setting may be for an arm or a key that is gone."""
    if not any(file.smoke for file in files):
        raise UserError(f"{files[-1].path} has no `smoke` section. Add one, or leave out --smoke.")
    for file in files[:-1]:
        for setting in _in_order(file.smoke):
            with suppress(UserError):
                apply([setting], drafts)
    apply(files[-1].smoke, drafts)


def apply(settings: Iterable[Setting], drafts: dict[str, Draft]) -> None:
    """Give each setting to every arm that has its key, or to the one that `arms.NAME.KEY` names."""
    for setting in _in_order(settings):
        targets = list(drafts.values())
        if setting.key.startswith("arms."):
            rest = setting.key.removeprefix("arms.")
            name = max((name for name in drafts if rest.startswith(f"{name}.")), key=len, default=None)
            if name is None:
                asked = rest.partition(".")[0]
                raise UserError(
                    f"{setting.origin}: write arms.NAME.KEY with an arm's name. {suggest(asked, drafts)}"
                )
            setting, targets = replace(setting, key=rest.removeprefix(f"{name}.")), [drafts[name]]
        if not sum(draft.take(setting) for draft in targets):
            raise _unknown(setting, targets)


def _in_order(settings: Iterable[Setting]) -> list[Setting]:
    """The method first. A space last, so that a fixed value beside it is only where its search starts."""

    def rank(setting: Setting) -> int:
        parts = setting.key.split(".")
        return 1 if {"space", "vary"} & set(parts) else -1 if parts[-1] == "method" else 0

    return sorted(settings, key=rank)


def _unknown(setting: Setting, drafts: Iterable[Draft], *others: str) -> UserError:
    setting = replace(setting, key=setting.key.removeprefix("vary."))
    section, _, key = setting.key.partition(".")
    known = list(dict.fromkeys(key for draft in drafts for key in draft.method_keys()))
    if section not in _OPEN_SECTIONS or not key:
        key, known = setting.key, [*_ARM_KEYS, *known, *others]
    if (inner := [name for name in known if name.startswith(f"{key}.")]) or key in _OPEN_SECTIONS:
        example = f", such as `{inner[0]}`" if inner else ""
        return UserError(f"{setting.origin}: `{key}` is a section. Give it keys of its own{example}.")
    if section not in _OPEN_SECTIONS and any(name.startswith(f"{section}.") for name in known):
        known = [name for name in known if name.startswith(f"{section}.")]
    elif "." not in key:
        known = list(dict.fromkeys([*(name.partition(".")[0] for name in known), *_OPEN_SECTIONS, "vary"]))
    return UserError(f"{setting.origin}: there is no key `{key}`. {suggest(key, known)}")
