"""From what earlier releases stored to today's terms.

Format 1 keyed an arm by the text of its method's modules, ours among them, and a trial by its whole config. Its
results stay where they are: the arm keeps that key for as long as its values and versions do not change.
"""

import json
from pathlib import Path
from typing import Any

from datagen.common.keys import content_key
from datagen.common.plugins import is_ours, source_code

INHERITED = "inherited"
"""The key that marks an arm of format 1 or 2, until a sweep has found it free of `upgrade.faults`."""


def upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """`run.json` of format 1 or 2."""
    if record["format"] == 1:
        record = _as_format_2(record)
    for entry in (*record["arms"].values(), *record["replacements"].values()):
        entry[INHERITED] = True
    return {**record, "format": 3}


def _as_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """An arm's `code` and `key` are found when a sweep next takes it up."""
    for entry in record["arms"].values():
        keyed = [key.removeprefix("fixed.") for key in entry["identity"] if key.startswith("fixed.")]
        entry.update(code=None, stored={"key": "", "keyed": keyed, "search": 0, "final": 0})
    return {**record, "format": 2, "replacements": {}}


def format1_code(precision: str, text: bool) -> dict[str, Any]:
    """`ArmPlan.code` for a built-in method of format 1."""
    return {
        "loop": 1,
        "method": [1],
        "features": [1, 1],
        "text": [1, 1] if text else None,
        "precision": precision,
    }


def format1_hash(plugin: type) -> str:
    """What `source_hash` gave for a user's method or source. It covered the modules of our base class too."""
    ours = json.loads(Path(__file__).with_name("format1_code.json").read_bytes())
    bases = [ours.get(base.__name__, {}) for base in plugin.__mro__ if is_ours(base.__module__)]
    modules = {module: text for code in (*bases, source_code(plugin)) for module, text in code.items()}
    return content_key(modules)
