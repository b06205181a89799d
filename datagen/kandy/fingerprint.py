"""The key of generated data: all that decides its samples, as plain data."""

from dataclasses import is_dataclass, replace
from typing import Any

from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.format1 import split_fields
from datagen.kandy.prolog_text import without_layout
from datagen.kandy.rules import background_knowledge
from datagen.keys import content_key


def fingerprint(version: int, seed: int, tasks: list[Task], config: Config, lines: bool) -> str:
    """No class name counts, nor the comments and layout of Prolog text, nor a new field at its default.

    So the default of a new field must draw what was drawn without it.
    """
    tasks = [replace(t, positive_rule=t.positive_rule and without_layout(t.positive_rule)) for t in tasks]
    config = replace(config, background_knowledge=without_layout(background_knowledge(config)))
    return content_key("kandy", version, seed, _plain(tasks), _plain(config), lines)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        old, changed = split_fields(value)
        return {name: _plain(getattr(value, name)) for name in old + changed}
    if isinstance(value, dict):
        return _plain(list(value.items()))  # The order of colours and sizes decides what is drawn.
    return [_plain(entry) for entry in value] if isinstance(value, list | tuple) else value
