"""What all commands share: a user's mistake is a message and exit code 2, and Ctrl-C is no traceback."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any

import typer

from datagen.common.errors import MethodError, UserError
from datagen.common.node import collect_garbage_less_often

Bundle = Annotated[
    bool, typer.Option("--bundle", help="Copy the backbone into the new model, so that it predicts offline.")
]
TrustCode = Annotated[
    bool,
    typer.Option(
        "--trust-code",
        help="Run code that the model names, though it is new here or has changed since training.",
    ),
]


def new_app(**options: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        **options,
    )


def run_app(app: typer.Typer, name: str) -> None:
    collect_garbage_less_often()
    # An ASCII terminal must not cost a finished sweep its table.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    for sentence in _repeated(app, sys.argv[1:]):
        print(sentence, file=sys.stderr)
    try:
        app(prog_name=name)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MethodError as error:
        print(error, file=sys.stderr)
        sys.exit(1)


def _repeated(app: typer.Typer, words: Sequence[str]) -> Iterator[str]:
    """A sentence for each value that is lost because its flag comes again, and takes only one."""
    command: Any = typer.main.get_command(app)
    command = getattr(command, "commands", {}).get(next(iter(words), ""), command)
    given = [word.split("=", 1) if "=" in word else [word, after] for word, after in pairwise([*words, ""])]
    for option in (each for each in command.params if not getattr(each, "is_flag", True)):
        values = [value for flag, value in given if flag in option.opts]
        # A repeatable flag of NAME=VALUE takes one value a name. An experiment's --set says so itself.
        if option.multiple and (option.name == "overrides" or "=" not in (option.metavar or "")):
            continue
        yield from _overruled(option.opts[0], values, by_name=option.multiple)


def _overruled(flag: str, values: Sequence[str], by_name: bool) -> Iterator[str]:
    names = [value.rpartition("=")[0] if by_name else "" for value in values]
    last = dict(zip(names, values, strict=True))
    for name, value in zip(names, values, strict=True):
        if value != last[name]:
            yield f"{flag} {value} is overruled by {flag} {last[name]}."


def run_verb(verb: Callable[..., None]) -> None:
    """Run one command as `python -m orchestrator.<verb>`."""
    app = new_app()
    app.command()(verb)
    run_app(app, f"python -m orchestrator.{verb.__name__}")
