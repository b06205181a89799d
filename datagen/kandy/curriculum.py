"""Reads a curriculum file into checked tasks."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from datagen.common.errors import UserError, suggest
from datagen.files.text import read_yaml
from datagen.kandy.config import Config
from datagen.kandy.fields import Degrees, Field, Flag, Keys, Share, Text, whole
from datagen.kandy.template import Template, parse_template
from datagen.protocol.source import Split

MAX_SAMPLES = 1_000_000
"""Samples in one task."""

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("curricula").glob("*.yml"))}


@dataclass(frozen=True, kw_only=True)
class _Settings:
    """What a task takes from its file as it stands."""

    name: Text
    positive_rule: Text | None = None
    noisy_color: Flag = False
    noisy_size: Flag = False
    rot_noise: Degrees = 0.0
    gamma: Share = 1.0
    beta: Share = 1.0
    line_concepts: Flag = False
    """If any task sets this, the whole curriculum carries the count and alignment concepts."""


@dataclass(frozen=True)
class _Written(_Settings, Keys):
    samples: Annotated[int, whole(1, MAX_SAMPLES)]
    train_split: Share
    val_split: Share
    positive_set: Any
    negative_set: Any


@dataclass(frozen=True)
class Task(_Settings):
    """One binary task. The fields that it is compared by go into the fingerprint."""

    sizes: dict[Split, int]
    positive_set: tuple[Template, ...]
    negative_set: tuple[Template, ...]
    where: str = field(compare=False)


def find_curriculum(name: str) -> Path:
    """The file of a built-in curriculum, or `name` as an absolute path."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    path = Path(name).expanduser().absolute()
    if not path.suffix and not path.exists():
        raise UserError(f"{name!r} is neither a file nor a built-in curriculum. {suggest(name, BUILT_IN)}")
    return path


def read_curriculum(path: Path, config: Config) -> list[Task]:
    """The tasks of a file, in order."""
    document = read_yaml(path)
    root = Field(document, document.data)
    if not isinstance(root.value, list) or not root.value:
        raise root.expected("a list of tasks, each starting with `- name:`")
    tasks = []
    for index, entry in enumerate(root.entries()):
        try:
            tasks.append(_task(entry, config))
        except UserError as error:
            name = entry.value.get("name") if isinstance(entry.value, dict) else None
            raise UserError(f"Task {index + 1}{f' {name!r}' if name else ''}: {error}") from None
    return tasks


def _task(entry: Field, config: Config) -> Task:
    written = entry.read(_Written)
    if written.train_split + written.val_split > 1 + 1e-9:
        raise entry.get("val_split").error("train_split and val_split add up to over 1. Lower one.")
    train = round(written.samples * written.train_split)
    val = min(round(written.samples * written.val_split), written.samples - train)
    settings = {option.name: getattr(written, option.name) for option in fields(_Settings)}
    settings["positive_rule"] = (written.positive_rule or "").strip() or None
    return Task(
        sizes={"train": train, "val": val, "test": written.samples - train - val},
        positive_set=_templates(entry.get("positive_set"), config),
        negative_set=_templates(entry.get("negative_set"), config),
        where=entry.where,
        **settings,
    )


def _templates(templates: Field, config: Config) -> tuple[Template, ...]:
    if not templates.entries():
        raise templates.expected("a list of at least one template")
    return tuple(parse_template(entry, config) for entry in templates.entries())
