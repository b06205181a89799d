"""The key of generated data: all that decides its samples, as plain data."""

import re
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any

from datagen.common.keys import content_key
from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.rules import background_knowledge
from datagen.kandy.template import ListOperation, OpenLeaf, OpenNode

_ALWAYS_KEYED = {
    Task: "name sizes positive_set negative_set positive_rule noisy_color noisy_size gamma beta line_concepts",
    Config: "seed canvas_size padding bg_color colors sizes "
    "size_noise h_sigma s_sigma v_sigma background_knowledge",
    OpenLeaf: "options",
    OpenNode: "operators children",
    ListOperation: "name before parameters children",
}
"""Any other field enters the key only where it is not at its default. To add to these would change every key."""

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
        return {name: _plain(getattr(value, name)) for name in _keyed_fields(value)}
    if isinstance(value, dict):
        return _plain(list(value.items()))  # The order of colours and sizes decides what is drawn.
    return [_plain(entry) for entry in value] if isinstance(value, list | tuple) else value


def _keyed_fields(value: Any) -> list[str]:
    always = next((names for kind, names in _ALWAYS_KEYED.items() if isinstance(value, kind)), "").split()
    others = [field for field in fields(value) if field.compare and field.name not in always]
    defaults = {f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in others}
    return [*always, *(name for name, default in defaults.items() if getattr(value, name) != default)]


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
