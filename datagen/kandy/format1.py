"""The fingerprint of release 0.1.0, under which its caches hold their data. It hashed the text spelled here.

The names, the field lists and `format1_vocabulary.txt` are frozen: they do not follow the classes.
"""

from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.prolog_text import without_layout
from datagen.kandy.rules import background_knowledge
from datagen.kandy.template import ListOperation, OpenLeaf, OpenNode
from datagen.keys import content_key

_RELEASED: dict[type, tuple[str, str]] = {
    Task: (
        "Task",
        "name sizes positive_set negative_set positive_rule noisy_color noisy_size gamma beta line_concepts",
    ),
    Config: (
        "Config",
        "seed canvas_size padding bg_color colors sizes size_noise h_sigma s_sigma v_sigma background_knowledge",
    ),
    OpenLeaf: ("OpenLeaf", "options"),
    OpenNode: ("OpenNode", "operators children"),
    ListOperation: ("ListOperation", "name before parameters children"),
}


class _NewerError(Exception):
    """A field that the release lacked is set."""


def fingerprint(version: int, seed: int, tasks: list[Task], config: Config, lines: bool) -> str | None:
    """`None` where the release would have drawn other samples, or could not have been asked for these."""
    background = config.background_knowledge
    if background is None:
        background = Path(__file__).with_name("format1_vocabulary.txt").read_text(encoding="utf-8")
    if version != 1 or without_layout(background) != without_layout(background_knowledge(config)):
        return None
    try:
        content = [f"[{', '.join(map(_spell, tasks))}]", _spell(config), background, lines]
    except _NewerError:
        return None
    return content_key("kandy", 1, seed, content)


def split_fields(value: Any) -> tuple[list[str], list[str]]:
    """A dataclass's fields that the release had, and the later ones that are not at their default."""
    old = _released(value)[1].split()
    later = [field for field in fields(value) if field.compare and field.name not in old]
    defaults = {f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in later}
    return old, [name for name, default in defaults.items() if getattr(value, name) != default]


def _released(value: object) -> tuple[str, str]:
    return next((entry for kind, entry in _RELEASED.items() if isinstance(value, kind)), ("", ""))


def _spell(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell, value))}{',' if len(value) == 1 else ''})"
    if value is None or isinstance(value, str | int | float | dict):
        return repr(value)  # Python's own literals: no dict holds a class of ours.
    if not (name := _released(value)[0]) or split_fields(value)[1]:
        raise _NewerError
    return f"{name}({', '.join(f'{key}={_spell(getattr(value, key))}' for key in split_fields(value)[0])})"
