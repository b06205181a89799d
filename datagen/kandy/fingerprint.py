"""The key of generated data: all that decides its samples, as plain data."""

import re
from dataclasses import MISSING, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from datagen.common.keys import content_key
from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.rules import background_knowledge
from datagen.kandy.template import ListOperation, OpenLeaf, OpenNode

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
"""Frozen, like `format1_vocabulary.txt`: these names and field lists do not follow the classes."""
_ESCAPE = r"\\(?:x[0-9a-fA-F]+\\?|[0-7]+\\?|.)"
_TOKEN = re.compile(
    rf"""(?P<layout> (?: \s | %[^\n]* | /\* (?:(?!/\*).)*? \*/ )* )
    (?P<token>
        0' (?: {_ESCAPE} | '' | . )                                          # a character code
      | \d+'\w+ | \d+ (?:\.\d+)? [eE][-+]\d+ | \d+\.\d\w* | \w+              # a number or a name
      | (?P<quote>['"`]) (?: {_ESCAPE} | (?P=quote){{2}} | (?!(?P=quote))[^\\] )*+ (?P=quote)
      | (?: /\* | ['"`] ) .*                # after a nested comment or an open quote, all is kept
      | [^\w\s()\[\]{{}},|;!%'"`]+ | . | \Z                                  # symbols, punctuation
    )""",
    re.VERBOSE | re.DOTALL,
)


def fingerprint(version: int, seed: int, tasks: list[Task], config: Config, lines: bool) -> str:
    """No class name counts, nor the comments and layout of Prolog text, nor a new field at its default.

    So the default of a new field must draw what was drawn without it.
    """
    tasks = [replace(t, positive_rule=t.positive_rule and without_layout(t.positive_rule)) for t in tasks]
    config = replace(
        config,
        background_knowledge=without_layout(background_knowledge(config)),
        concept_predicates=config.concept_predicates and without_layout(config.concept_predicates),
    )
    return content_key("kandy", version, seed, _plain(tasks), _plain(config), lines)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        _, old, changed = _split_fields(value)
        return {name: _plain(getattr(value, name)) for name in old + changed}
    if isinstance(value, dict):
        return _plain(list(value.items()))  # The order of colours and sizes decides what is drawn.
    return [_plain(entry) for entry in value] if isinstance(value, list | tuple) else value


class _NewerError(Exception):
    """A field that the release lacked is set."""


def format1_key(version: int, seed: int, tasks: list[Task], config: Config, lines: bool) -> str | None:
    """The key under which the caches of release 0.1.0 hold this data. It hashed the text that `_spell` gives.

    `None` where the release would have drawn other samples, or could not have been asked for these.
    """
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


def _split_fields(value: Any) -> tuple[str, list[str], list[str]]:
    """A dataclass's name and fields in the release, and its later fields that are not at their default."""
    name, old = next((entry for kind, entry in _RELEASED.items() if isinstance(value, kind)), ("", ""))
    later = [field for field in fields(value) if field.compare and field.name not in old.split()]
    defaults = {f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in later}
    return name, old.split(), [key for key, default in defaults.items() if getattr(value, key) != default]


def _spell(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell, value))}{',' if len(value) == 1 else ''})"
    if value is None or isinstance(value, str | int | float | dict):
        return repr(value)  # Python's own literals: no dict holds a class of ours.
    name, old, changed = _split_fields(value) if is_dataclass(value) else ("", [], [])
    if not name or changed:
        raise _NewerError
    return f"{name}({', '.join(f'{key}={_spell(getattr(value, key))}' for key in old)})"


def without_layout(text: str) -> str:
    """The same Prolog program without comments, and one space between tokens where that keeps the meaning.

    `f(a)` is not `f (a)`, `-1` is not `- 1`, and a full stop ends a clause only before layout. After a
    variable, a number or a closing bracket comes an infix operator, so `N-1` is `N - 1`.
    """
    parts, before, last = [], "", ""
    for match in _TOKEN.finditer(text):
        if not (token := match["token"]):
            break
        is_infix = before in (")", "]", "}") or before[:1].isupper() or re.match(r"[\d_]", before)
        opens_arguments = token in ("(", "{") and last not in ("(", "[", "{", ",", "|")
        is_signed = last in ("-", "+") and token[0].isdigit()
        is_joined = last == "." or (not is_infix and (opens_arguments or is_signed))
        parts.append(token if is_joined and not match["layout"] else f" {token}")
        before, last = last, token
    return "".join(parts).removeprefix(" ")
