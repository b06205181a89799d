"""What the manual shows, a line for each promise. `python -m tests.released.surface` adds today's to the list."""

import dataclasses
import inspect
import json
from importlib import import_module
from pathlib import Path

from typer.main import get_command

from orchestrator.commands.app import app
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.dotted import leaves
from orchestrator.experiment.files import built_in_experiments
from orchestrator.experiment.schema import Arm
from scripts.reference.python import ABILITIES, INTERNAL
from trainables.registry import BUILT_IN, method_class

PINS = Path(__file__).with_name("surface.txt")
PACKAGES = ("orchestrator", "trainables", "datagen")


def surface():
    for verb, command in get_command(app).commands.items():
        for position, parameter in enumerate(command.params):
            name = parameter.opts[0] if parameter.opts[0].startswith("-") else f"argument {position}"
            yield f"command {verb} {name}"
    for name in built_in_experiments():
        yield from (f"experiment {name}: {arm.name}" for arm in load_experiment(name).arms)
    for owner, model in {"arm": Arm, **{name: method_class(name).Config for name in BUILT_IN}}.items():
        for key, field in leaves(model).items():
            yield f"key {owner} {key}" + ("" if field.is_required() else f" = {json.dumps(field.default)}")
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            yield from _members(f"python {package.__name__}.{name}", getattr(package, name))
    for ability in ABILITIES:
        yield from _members("python trainables.Method", ability)


def _members(name, value):
    yield name
    if inspect.isfunction(value):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            place = "" if parameter.kind == parameter.KEYWORD_ONLY else f" at {position}"
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            yield f"{name}({parameter.name}{place}{default})"
    elif inspect.isclass(value):
        for position, field in enumerate(
            dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        ):
            if field.name not in INTERNAL:
                yield f"{name}.{field.name} at {position}"
        ours = [base for base in reversed(value.__mro__) if base.__module__.split(".")[0] in PACKAGES]
        for member, inner in {key: each for base in ours for key, each in vars(base).items()}.items():
            if inspect.isfunction(inner) and not member.startswith("_") and member not in INTERNAL:
                yield from _members(f"{name}.{member}", inner)


def result_fields(value, path="results"):
    """The path of each key in a `results.json`. Arms, and the keys of configs, are left out."""
    if isinstance(value, list):
        return {field for item in value for field in result_fields(item, path + "[]")}
    if not isinstance(value, dict) or path.endswith(("config", ".space", ".models")):
        return {path}
    named = path.endswith(".arms")
    inner = (result_fields(item, f"{path}.{'ARM' if named else key}") for key, item in value.items())
    return {path}.union(*inner)


if __name__ == "__main__":
    before = PINS.read_text().splitlines() if PINS.exists() else []
    PINS.write_text("".join(f"{line}\n" for line in dict.fromkeys([*before, *surface()])))
