"""Settings laid over one another: extended files, the file, `smoke`, flags, `vary`. The last one wins."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from datagen.common.errors import UserError, suggest
from datagen.common.records import Config
from datagen.files.text import what_is_wrong
from orchestrator.experiment.dotted import leaves
from orchestrator.experiment.files import ExperimentFile, Setting, override
from orchestrator.experiment.schema import Arm, Data, keys_read_by
from orchestrator.run_folder.run_json import Varied, shown
from trainables.method import Method
from trainables.registry import method_class

MAX_ARMS = 1000

_OPEN_SECTIONS = ("fixed", "space")
_FILE_KEYS = ("arms", "description", "extend", "only", "smoke")
_OPTIONS = "data.options."
_MAPS = (_OPTIONS, "objects.options.", "objects.words.")
"""The keys within these are the user's to choose."""
_DECIDING = ("method", "data.source")
"""These decide which other keys an arm has, so they are applied first."""
_ARM_KEYS = [key for key in leaves(Arm) if key not in _OPEN_SECTIONS]


@dataclass
class Draft:
    """One arm's settings, not yet checked. The method's own keys start with `fixed.` or `space.`."""

    name: str
    origin: str
    settings: dict[str, Setting] = field(default_factory=dict)
    varied: dict[str, Setting] = field(default_factory=dict)
    """For each key under `vary`, its list of values."""
    repeat_of: Varied | None = None
    published: Config = field(default_factory=dict)
    """The `protocol` for which the figures under `paper` were given."""
    base: Setting | None = None
    """Its `from`. Until `with_ablations`, such an arm only collects `changes`."""
    changes: list[Setting] = field(default_factory=list)
    winner: str | None = None
    """After that, the arm that its `from` named."""

    def protocol(self) -> Config:
        """The keys that must be a paper's for its figure to stand beside ours. Named data may lie anywhere."""
        free = {"data.seed", "data.reorder"}
        if self.source not in ("kandy", "folder"):
            free.add("data.path")
        keys = [key for key in _ARM_KEYS if key in ("method", "setting") or key.startswith("data.")]
        values = {key: self.settings[key].value for key in keys if key in self.settings and key not in free}
        return {key: value for key, value in values.items() if value != leaves(Arm)[key].default}

    def note_paper(self, settings: Iterable[Setting]) -> None:
        """After `settings` were applied: figures that they give are for the protocol as it now is."""
        keys = (setting.key.removeprefix(f"arms.{self.name}.") for setting in settings)
        if any(key.startswith("paper.") and key not in ("paper.backbone", "paper.text") for key in keys):
            self.published = self.protocol()

    def method(self) -> type[Method]:
        if "method" not in self.settings:
            raise UserError(
                f"{self.origin}: the arm {self.name!r} has no `method`. Add one, such as `method: cem`."
            )
        method = self.settings["method"]
        try:
            return method_class(str(method.value))
        except UserError as error:
            raise UserError(f"{method.origin}: {error}") from None

    def method_keys(self) -> list[str]:
        return list(leaves(self.method().Config))

    @property
    def source(self) -> str:
        return str(self.settings["data.source"].value) if "data.source" in self.settings else Data().source

    def has(self, key: str) -> bool:
        """Whether the arm's source or method reads `key`, or any key within it. Other keys are every arm's."""
        section, _, inner = key.partition(".")
        if section == "data" and inner:
            is_key = key in _ARM_KEYS or f"{key}.".startswith(_OPTIONS)
            return is_key and inner.partition(".")[0] in keys_read_by(self.source)
        if key.startswith(_MAPS):
            return True
        known = self.method_keys() if section in _OPEN_SECTIONS else _ARM_KEYS
        return any(f"{name}.".startswith(f"{inner if section in _OPEN_SECTIONS else key}.") for name in known)

    def take(self, setting: Setting) -> bool:
        """Apply `setting` if the arm has its key. A fixed value ends any search or study of that key."""
        if setting.key.startswith("vary."):
            return self._take_varied(setting)
        self.varied.pop(setting.key.removeprefix("fixed."), None)
        if setting.key in _DECIDING:
            self._take_deciding(setting)
            return True
        if setting.key in _ARM_KEYS or setting.key.startswith(_MAPS):
            return self._take_arm_key(setting)
        return self._take_method_key(setting)

    def overrule(self, setting: Setting) -> bool:
        """For an arm with `from`: take a setting for all arms, if it names that key. It inherits any other."""

        def bare(key: str) -> str:
            return key.removeprefix("vary.").removeprefix("fixed.").removeprefix("space.")

        others = [each for each in self.changes if bare(each.key) != bare(setting.key)]
        if is_named := len(others) < len(self.changes) and not setting.key.startswith("space."):
            self.changes = [*others, setting]
        return is_named

    def _take_varied(self, setting: Setting) -> bool:
        key = setting.key.removeprefix("vary.").removeprefix("fixed.")
        if has_key := self.has(key) or self.has(f"fixed.{key}"):
            self.varied[key] = setting
        return has_key

    def _take_deciding(self, setting: Setting) -> None:
        """Another method or source drops the values that it has no key for."""
        if setting.value is None:
            raise UserError(f"{setting.origin}: `{setting.key}` {what_is_wrong(None)}.")
        self.settings[setting.key] = setting
        decided = ("data.",) if setting.key == "data.source" else ("fixed.", "space.")
        self.settings = {k: s for k, s in self.settings.items() if not k.startswith(decided) or self.has(k)}

    def _take_arm_key(self, setting: Setting) -> bool:
        if self.has(setting.key):
            self.settings[setting.key] = setting
            return True
        # A key at its default asks for nothing that the source would ignore.
        return setting.key in _ARM_KEYS and setting.value == leaves(Arm)[setting.key].default

    def _take_method_key(self, setting: Setting) -> bool:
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
            drafts = _kept(drafts, file.only)
        used: set[str] = set()
        for name in {**drafts, **file.arms}:
            earlier = [] if name in drafts else inherited
            draft = drafts.setdefault(name, Draft(name, file.places.get(name, "")))
            draft.base = next((each for each in file.arms.get(name, []) if each.key == "from"), draft.base)
            used |= _note_changes(draft, file) if draft.base else _lay_over(draft, earlier, file)
        unused = [setting for setting in file.shared if setting.key not in used]
        if drafts and unused:
            raise _unknown(unused[0], _searched(drafts.values()), *_FILE_KEYS)
        inherited += _in_order(file.shared)
    if not drafts:
        raise UserError(f"{files[-1].path}: the experiment has no `arms`. Add at least one.")
    return drafts


def _kept(drafts: dict[str, Draft], only: Setting) -> dict[str, Draft]:
    for name in only.value:
        if name not in drafts:
            raise UserError(f"{only.origin}: no arm {name!r} is inherited. {suggest(name, drafts)}")
    return {name: draft for name, draft in drafts.items() if name in only.value}


def _note_changes(draft: Draft, file: ExperimentFile) -> set[str]:
    """As `_lay_over`, for an arm with `from`."""
    used = {setting.key for setting in file.shared if draft.overrule(setting)}
    draft.changes += [setting for setting in file.arms.get(draft.name, []) if setting.key != "from"]
    return used


def _lay_over(draft: Draft, earlier: Sequence[Setting], file: ExperimentFile) -> set[str]:
    """Give an arm the `earlier` files' shared settings, then this file's. Returns the shared keys that it has."""
    settings = file.arms.get(draft.name, [])
    deciding = {s.key: s for s in (*earlier, *file.shared, *settings) if s.key in _DECIDING}
    for setting in (*deciding.values(), *(s for s in earlier if s.key not in _DECIDING)):
        draft.take(setting)
    used = set()
    for setting in _in_order(file.shared):
        if setting.key in _DECIDING or draft.take(setting):
            used.add(setting.key)
    apply(settings, {draft.name: draft})
    draft.note_paper([*earlier, *file.shared, *settings])
    return used


def apply_smoke(files: Sequence[ExperimentFile], drafts: dict[str, Draft]) -> None:
    """An inherited setting may be for an arm or a key that is gone."""
    if not any(file.smoke for file in files):
        raise UserError(f"{files[-1].path} has no `smoke` section. Add one, or leave out --smoke.")
    for file in files[:-1]:
        for setting in _in_order(file.smoke):
            with suppress(UserError):
                apply([setting], drafts)
    apply(files[-1].smoke, drafts)
    for draft in drafts.values():  # Numbers at toy size are not to be compared with published ones.
        draft.settings = {key: value for key, value in draft.settings.items() if not key.startswith("paper.")}


def apply(settings: Iterable[Setting], drafts: dict[str, Draft]) -> None:
    """Give each setting to every arm that has its key, or to the one that `arms.NAME.KEY` names."""
    for setting in _in_order(settings):
        targets = list(drafts.values())
        if setting.key.startswith("arms."):
            rest = setting.key.removeprefix("arms.")
            name = max((name for name in drafts if rest.startswith(f"{name}.")), key=len, default=None)
            if name is None:
                hint = suggest(rest.partition(".")[0], drafts)
                raise UserError(f"{setting.origin}: write arms.NAME.KEY with an arm's name. {hint}")
            setting, targets = replace(setting, key=rest.removeprefix(f"{name}.")), [drafts[name]]
            if drafts[name].base:
                drafts[name].changes.append(setting)
                continue
        if not sum(draft.overrule(setting) if draft.base else draft.take(setting) for draft in targets):
            raise _unknown(setting, _searched(targets))


def _searched(drafts: Iterable[Draft]) -> list[Draft]:
    """An arm with `from` has no keys until it is resolved."""
    return [draft for draft in drafts if not draft.base]


def _in_order(settings: Iterable[Setting]) -> list[Setting]:
    """The deciding keys first. A space last, so that a fixed value beside it is only where its search starts."""

    def rank(setting: Setting) -> int:
        if {"space", "vary"} & set(setting.key.split(".")):
            return 1
        return -1 if any(f".{setting.key}".endswith(f".{key}") for key in _DECIDING) else 0

    return sorted(settings, key=rank)


def _unknown(setting: Setting, drafts: Iterable[Draft], *others: str) -> UserError:
    setting = replace(setting, key=setting.key.removeprefix("vary."))
    if setting.key == "from":
        return UserError(f"{setting.origin}: write `from` in the experiment file, among the keys of one arm.")
    if setting.key.startswith(_OPTIONS) or (setting.key.startswith("data.") and setting.key in _ARM_KEYS):
        source = next(iter(drafts)).source
        return UserError(
            f"{setting.origin}: the source `{source}` does not read `{setting.key}`. Remove it. The keys of `data` "
            f"that it reads are: {', '.join(sorted(keys_read_by(source) & set(Data.model_fields)))}."
        )
    section, _, key = setting.key.partition(".")
    known = list(dict.fromkeys(key for draft in drafts for key in draft.method_keys()))
    if section not in _OPEN_SECTIONS or not key:
        key, known = setting.key, [*_ARM_KEYS, *known, *others]
    if (inner := [name for name in known if name.startswith(f"{key}.")]) or key in _OPEN_SECTIONS:
        example = f", such as `{inner[0]}`" if inner else ""
        return UserError(f"{setting.origin}: `{key}` is a section. Give it keys of its own{example}.")
    return UserError(f"{setting.origin}: there is no key `{key}`. {suggest(key, _near(section, key, known))}")


def _near(section: str, key: str, known: list[str]) -> list[str]:
    """The keys worth suggesting: those of the same section, or for a key without one, the sections."""
    same_section = [name for name in known if name.startswith(f"{section}.")]
    if same_section and section not in _OPEN_SECTIONS:
        return same_section
    if "." not in key:
        return list(dict.fromkeys([*(name.partition(".")[0] for name in known), *_OPEN_SECTIONS, "vary"]))
    return known


def repeats(draft: Draft) -> Iterator[Draft]:
    """An arm for each combination of the varied values, or `draft` itself if it varies nothing."""
    count = 1
    for key, setting in draft.varied.items():
        where, values = setting.origin, setting.value
        if not isinstance(values, list) or not values:
            raise UserError(f"{where}: give `vary.{key}` a list of values, such as [50, 200].")
        if len(set(map(shown, values))) < len(values):
            raise UserError(f"{where}: `vary.{key}` repeats a value. Give each once.")
        if (count := count * len(values)) > MAX_ARMS:
            raise UserError(f"{where}: `vary` would make more than {MAX_ARMS:,} arms. Give fewer values.")
    for values in itertools.product(*(setting.value for setting in draft.varied.values())):
        chosen = dict(zip(draft.varied, values, strict=True))
        varied = Varied(family=draft.name, values=chosen) if chosen else None
        name = varied.name if varied else draft.name
        repeat = replace(draft, name=name, settings=dict(draft.settings), varied={}, repeat_of=varied)
        for key, value in chosen.items():
            given = draft.varied[key]
            apply(override(key, value, given.origin, given.folder), {name: repeat})
        yield repeat
