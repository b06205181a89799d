"""The page of commands and their flags."""

from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from orchestrator.commands.app import app
from scripts.reference.markdown import prose, table

_INTRODUCTION = """# Commands

This page lists every command and flag. `--help` prints the same.

```sh
orchestrator sweep --help
```

`python -m orchestrator.sweep` is the same as `orchestrator sweep`, and likewise for the others. A mistake of yours
ends a command with exit code 2 and a message that says how to fix it. If you give a flag twice and it takes one
value, the last one counts."""


def page() -> Iterator[str]:
    yield _INTRODUCTION
    group: Any = get_command(app)
    for name, command in group.commands.items():
        yield f"## {name}"
        yield prose(command.help)
        yield table(["Argument", "Meaning"], [(f"`{_usage(each)}`", _help(each)) for each in command.params])


def _usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    return parameter.opts[0] if parameter.is_flag else f"{parameter.opts[0]} {parameter.metavar}"


def _help(parameter: Any) -> str:
    if parameter.required:
        return f"{parameter.help} [required]"
    has_default = parameter.default is not None and parameter.default is not False
    return f"{parameter.help} [default: {parameter.default}]" if has_default else parameter.help
