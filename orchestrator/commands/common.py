"""What all commands share: a user's mistake is a message and exit code 2, and Ctrl-C is no traceback."""

import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from datagen.common.errors import MethodError, UserError
from datagen.common.this_machine import collect_garbage_less_often

Bundle = Annotated[
    bool, typer.Option("--bundle", help="Copy the backbone into the new model, so that it predicts offline.")
]
TrustCode = Annotated[
    bool,
    typer.Option(
        "--trust-code",
        help="Run code that the model or run names, though it is new here or has changed since training.",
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
    try:
        app(prog_name=name)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MethodError as error:
        print(error, file=sys.stderr)
        sys.exit(1)


def run_verb(verb: Callable[..., None]) -> None:
    """Run one command as `python -m orchestrator.<verb>`."""
    app = new_app()
    app.command()(verb)
    run_app(app, f"python -m orchestrator.{verb.__name__}")
