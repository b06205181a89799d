"""Experiment files, read into settings that remember where they were written."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import search_spaces
from datagen.common.errors import UserError, suggest
from datagen.common.notebooks import importable_name
from datagen.common.plugins import search_also
from datagen.common.records import Config
from datagen.files.text import Document, parse_value, read_text, read_yaml, what_is_wrong
from datagen.tables.settings import is_a_pattern

GIVEN = "experiment"
"""The name of one that is no file."""
_SUFFIXES = (".yaml", ".yml")
_FILE_KEYS = (
    "data.path",
    "data.config",
    "data.image_concepts",
    "concepts.file",
    "concepts.aliases",
    "concepts.subset",
    "objects.labels",
)
_OBJECT_MODELS = ("objects.model", "objects.look_model", "objects.words_model")
_MODELS = ("backbone.name", "teacher.name", "text", "concepts.model", *_OBJECT_MODELS)
_PATH_KEYS = (*_FILE_KEYS, "data.curriculum", *_MODELS)
_MAY_BE_EMPTY = ("fixed", "space", "search", "data", "vary", "options", "data.options")
_FLAGS = {
    "seeds": "seeds",
    "first_seed": "first_seed",
    "trials": "search.trials",
    "workers": "workers",
    "data": "data.path",
    "concepts": "concepts.file",
}


@dataclass(frozen=True)
class Setting:
    """One value for one dotted key."""

    key: str
    value: Any
    origin: str
    """A file and line, or a flag."""
    folder: Path = Path()
    """What a path in the value is relative to."""

    def assignment(self) -> str:
        """As `--set` takes it."""
        text = (
            self.value if is_plain(self.value, r"[A-Za-z/][\w/.:-]*") else json.dumps(self.value, default=str)
        )
        return f"{self.key}={text}"


@dataclass
class ExperimentFile:
    """One file's own content."""

    path: Path
    description: str = ""
    extend: Setting | None = None
    only: Setting | None = None
    """The names of the inherited arms to keep."""
    shared: list[Setting] = field(default_factory=list)
    arms: dict[str, list[Setting]] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    """The line of each arm."""
    smoke: list[Setting] = field(default_factory=list)


class _GivenDocument(Document):
    def where(self, *keys: str | int) -> str:
        return GIVEN + "".join(f"[{key!r}]" for key in keys)


def plain(value: Any) -> Any:
    """What a program gives, as YAML would have it. A class or a function becomes its `module:Name`."""
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(map(plain, value))
    if isinstance(value, type) or inspect.isfunction(value):
        return importable_name(value)
    return str(value) if isinstance(value, Path) else value.item() if isinstance(value, np.generic) else value


def is_plain(value: Any, pattern: str) -> bool:
    """Whether `value` is text of this pattern, which YAML reads back without quotes."""
    return isinstance(value, str) and bool(re.fullmatch(pattern, value)) and parse_value(value) == value


def built_in_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(search_spaces.__file__).parent.glob("*.yaml"))}


def find_experiment(name: str, beside: Path = Path()) -> Path:
    """The file of a built-in experiment, or the file that `name` is."""
    built_in = built_in_experiments()
    if name in built_in:
        return built_in[name]
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    if path.suffix in _SUFFIXES:
        known = [*(file.name for file in path.parent.glob("*") if file.suffix in _SUFFIXES), *built_in]
        raise UserError(f"The experiment file {path} does not exist. {suggest(path.name, known)}")
    raise UserError(f"There is no experiment {name!r}. {suggest(name, built_in)} `--list` shows them all.")


def read_experiment(source: Path | Mapping[str, Any]) -> ExperimentFile:
    """From a file, or from what one would hold. Paths in that start at the working folder."""
    document = (
        read_yaml(source) if isinstance(source, Path) else _GivenDocument(plain(source), Path.cwd() / GIVEN)
    )
    path = document.path
    content, shared = ExperimentFile(path), {}
    for key, value in _section(document, document.data).items():
        where = document.where(key)
        if key == "description":
            content.description = "" if value is None else str(value)
        elif key == "extend":
            if value is None:
                raise UserError(f"{where}: `extend` {what_is_wrong(value)}.")
            content.extend = Setting(key, str(value), where)
        elif key == "only":
            if not isinstance(value, list):
                raise UserError(f"{where}: `only` takes a list of arms, such as [first, second].")
            content.only = Setting(key, [str(name) for name in value], where)
        elif key == "smoke":
            content.smoke = _settings(document, value, key)
        elif key == "arms":
            for name, arm in _section(document, value, key).items():
                content.arms[name] = _settings(document, arm, key, name)
                content.places[name] = document.where(key, name)
        else:
            shared[key] = value
    content.shared = _settings(document, shared)
    # So that `module:Name` finds a module beside the file, or in the working folder.
    search_also([Path.cwd()] if path in built_in_experiments().values() else [path.parent, Path.cwd()])
    return content


def read_lineage(source: Path | Mapping[str, Any]) -> list[ExperimentFile]:
    """The files that an experiment extends, the most basic first, and then itself."""
    files = [read_experiment(source)]
    while parent := files[0].extend:
        try:
            path = find_experiment(parent.value, beside=files[0].path.parent)
        except UserError as error:
            raise UserError(f"{parent.origin}: {error}") from None
        if any(path.resolve() == file.path.resolve() for file in files):
            raise UserError(
                f"{parent.origin}: {path.name} extends itself, through this line. Remove one `extend`."
            )
        files.insert(0, read_experiment(path))
    return files


def read_overrides(assignments: Sequence[str]) -> list[Setting]:
    """The settings of `--set KEY=VALUE` flags."""
    settings = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set {assignment}: write it as KEY=VALUE, such as --set lr=0.001.")
        try:
            value = text if is_a_pattern(key.strip(), text) else parse_value(text)
        except UserError as error:
            raise UserError(f"--set {assignment}: {error}") from None
        settings += override(key.strip(), value, f"--set {assignment}")
    return settings


def read_settings(overrides: Mapping[str, Any] | Sequence[str]) -> list[Setting]:
    """From a map of dotted keys, or from a list of `KEY=VALUE`."""
    if isinstance(overrides, Mapping):
        return [
            s for key, value in overrides.items() for s in override(key, plain(value), f"overrides[{key!r}]")
        ]
    return read_overrides([overrides] if isinstance(overrides, str) else overrides)


def override(key: str, value: Any, origin: str, folder: Path = Path()) -> list[Setting]:
    """The settings for one value that stands in no file of its own."""
    leaves = _walk({key: value}, "", ())
    return [Setting(*_normalised(dotted, leaf, folder), origin, folder) for dotted, _, leaf in leaves]


def flag_settings(**flags: Any) -> list[Setting]:
    """The settings of the flags that stand for a key. A flag that was not given is None."""
    settings = []
    for flag, value in flags.items():
        if value is not None:
            plain = str(value) if isinstance(value, Path) else value
            if isinstance(value, list | tuple):
                if not (plain := list(map(str, value))):
                    continue
                value, plain = " ".join(plain), plain if plain[1:] else plain[0]
            settings += override(_FLAGS[flag], plain, f"--{flag.replace('_', '-')} {value}")
    return settings


def overruled(settings: Sequence[Setting]) -> Iterator[str]:
    """A sentence for each of a command's settings that a later one replaces."""
    last = {setting.key.replace("fixed.", ""): setting for setting in settings}
    for setting in settings:
        if (winner := last[setting.key.replace("fixed.", "")]).value != setting.value:
            yield f"{setting.origin} is overruled by {winner.origin}."


def _section(document: Document, value: Any, *keys: str) -> Config:
    if not isinstance(value, dict):
        name = f"`{'.'.join(keys)}`" if keys else "an experiment"
        raise UserError(f"{document.where(*keys)}: {name} must hold `key: value` lines.")
    return value


def _settings(document: Document, section: Any, *at: str) -> list[Setting]:
    folder = Path(document.path).parent
    found: dict[str, Setting] = {}
    for dotted, keys, value in _walk(_section(document, section, *at), "", at):
        setting = Setting(*_normalised(dotted, value, folder), document.where(*keys), folder)
        if (first := found.setdefault(setting.key, setting)) is not setting:
            raise UserError(f"{setting.origin}: `{setting.key}` is already set ({first.origin}). Keep one.")
    return list(found.values())


def _walk(tree: Config, prefix: str, at: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    for key, value in tree.items():
        is_section = isinstance(value, dict) and (value or key in _MAY_BE_EMPTY)
        if is_section and not ({"low", "high"} & set(value) and "space." in prefix + key):
            yield from _walk(value, f"{prefix}{key}.", (*at, key))
        else:
            yield prefix + key, (*at, key), value


def _normalised(key: str, value: Any, folder: Path) -> tuple[str, Any]:
    """Expand a short form, and anchor a path in `folder`. What may also be a name must exist there."""

    def names(short: str) -> bool:
        return key == short or (key.startswith("arms.") and key.endswith(f".{short}"))

    if any(map(names, ("backbone", "teacher"))):
        key += ".name"
    if isinstance(value, str) and f".{key}".endswith(".rules.background") and value.lower().endswith(".pl"):
        value = read_text(
            folder / Path(value).expanduser()
        )  # So that its text is in keys and in saved models.
    if isinstance(value, list) and names("concepts.file"):
        value = [_normalised(key, each, folder)[1] for each in value]
    if (
        isinstance(value, str)
        and any(map(names, _PATH_KEYS))
        and not value.startswith(("hf:", "torchvision:"))
    ):
        path = folder / Path(value).expanduser()
        is_name = not any(mark in value for mark in "./")
        if any(map(names, _FILE_KEYS)) or (not is_name and path.exists()):
            value = str(path.absolute())
    return key, value
