"""Reads a curriculum file into checked tasks."""

from dataclasses import dataclass, field
from pathlib import Path

from datagen.errors import UserError, suggest
from datagen.kandy.config import Config
from datagen.kandy.fields import Field
from datagen.kandy.template import Template, parse_template
from datagen.source import Split
from datagen.textfiles import read_yaml

MAX_SAMPLES = 1_000_000
"""Samples in one task."""

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("curricula").glob("*.yml"))}

_REQUIRED = ("name", "samples", "train_split", "val_split", "positive_set", "negative_set")
_OPTIONAL = ("positive_rule", "noisy_color", "noisy_size", "gamma", "beta", "line_concepts")


@dataclass(frozen=True)
class Task:
    """One binary task. Its `repr` holds all that decides its samples."""

    name: str
    sizes: dict[Split, int]
    positive_set: tuple[Template, ...]
    negative_set: tuple[Template, ...]
    positive_rule: str | None
    noisy_color: bool
    noisy_size: bool
    gamma: float
    beta: float
    line_concepts: bool
    """If any task sets this, the whole curriculum carries the count and alignment concepts."""
    where: str = field(repr=False)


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
            raise UserError(f"Task {index}{f' {name!r}' if name else ''}: {error}") from None
    return tasks


def _task(entry: Field, config: Config) -> Task:
    entry.check_keys(_REQUIRED, _OPTIONAL)
    rule = entry.get("positive_rule")
    return Task(
        name=entry.get("name").text(),
        sizes=_sizes(entry),
        positive_set=_templates(entry.get("positive_set"), config),
        negative_set=_templates(entry.get("negative_set"), config),
        positive_rule=None if rule.value is None else rule.text().strip() or None,
        noisy_color=entry.get("noisy_color", False).flag(),
        noisy_size=entry.get("noisy_size", False).flag(),
        gamma=entry.get("gamma", 1).number(0, 1),
        beta=entry.get("beta", 1).number(0, 1),
        line_concepts=entry.get("line_concepts", False).flag(),
        where=entry.where,
    )


def _sizes(entry: Field) -> dict[Split, int]:
    samples = entry.get("samples").integer(1, MAX_SAMPLES)
    train_share, val_share = (entry.get(key).number(0, 1) for key in ("train_split", "val_split"))
    if train_share + val_share > 1 + 1e-9:
        raise entry.get("val_split").error("train_split and val_split add up to over 1. Lower one.")
    train = round(samples * train_share)
    val = min(round(samples * val_share), samples - train)
    return {"train": train, "val": val, "test": samples - train - val}


def _templates(templates: Field, config: Config) -> tuple[Template, ...]:
    if not templates.entries():
        raise templates.expected("a list of at least one template")
    return tuple(parse_template(entry, config) for entry in templates.entries())
