"""A new experiment file that extends another, with every key as a comment to switch on."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from orchestrator.experiment.arms import CheckedArm, load_experiment
from orchestrator.experiment.dotted import flatten, leaves
from orchestrator.experiment.editor_schema import SHIPPED
from orchestrator.experiment.files import built_in_experiments, find_experiment, is_plain
from orchestrator.experiment.schema import Arm, keys_read_by

_NOT_OFFERED = ("method", "fixed", "space", "paper.", "note", "skip", "data.options", "objects.", "teacher.")


def write_template(name: str, parent: str) -> Path:
    """Write `<name>.yaml`, and beside it the schema that editors check it with."""
    path = Path(name if name.endswith((".yaml", ".yml")) else f"{name}.yaml").expanduser()
    if path.exists():
        raise UserError(f"{path} exists. Choose another name, or delete it.")
    arms = load_experiment(parent).arms
    is_built_in = parent in built_in_experiments()
    target = parent if is_built_in else os.path.relpath(find_experiment(parent), path.parent)
    folder, text = Folder(path.parent), "\n".join(_lines(path, target, arms)) + "\n"
    try:
        folder.write(SHIPPED.name, SHIPPED.read_bytes())
        folder.write(path.name, text.encode())
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None
    return path


def _lines(path: Path, parent: str, arms: list[CheckedArm]) -> Iterator[str]:
    yield f"# yaml-language-server: $schema={SHIPPED.name}"
    yield f"#\n# Run it with: orchestrator sweep {path.name}"
    yield "# A commented key shows the inherited value. Remove the # to change it.\n"
    yield f"description: {_yaml(f'Changes to {parent}')}"
    yield f"extend: {_yaml(parent)}"
    yield "\n# These are for all arms. Each may also stand under one arm."
    values = [flatten(arm.spec.model_dump(mode="json")) for arm in arms]
    fields = _offered_fields(arms)
    common = {key: values[0][key] for key in fields if all(other[key] == values[0][key] for other in values)}
    yield from _offers(common, fields, "# ")
    yield "\n# To drop an arm, add `skip: true` to it. To add one, give it a name and a `method`.\narms:"
    families = {arm.varied.family if arm.varied else arm.name: position for position, arm in enumerate(arms)}
    for name, position in families.items():
        differing = {key: values[position][key] for key in fields if key not in common}
        yield from _arm_lines(name, arms[position], differing, fields)


def _offered_fields(arms: list[CheckedArm]) -> dict[str, FieldInfo]:
    """The keys of an arm that some method or source of these arms reads."""
    unused = () if any(arm.needs.concepts for arm in arms) else ("concepts.", "text", "prompts.")
    fields = {key: field for key, field in leaves(Arm).items() if not key.startswith(_NOT_OFFERED + unused)}
    read = {f"data.{key}" for arm in arms for key in keys_read_by(arm.spec.data.source)}
    return {key: field for key, field in fields.items() if key in read or not key.startswith("data.")}


def _arm_lines(
    name: str, arm: CheckedArm, differing: Mapping[str, Any], fields: Mapping[str, FieldInfo]
) -> Iterator[str]:
    """`differing` are the values in which the arms differ."""
    yield f"  {_yaml(name)}:\n    method: {_yaml(arm.spec.method)}"
    for key, axis in arm.spec.space.items():
        yield f"    # space.{key}: {_yaml(axis)}  # A list of choices, or {{low: ..., high: ..., log: true}}."
    yield from _offers(differing, fields, "    # ")
    unsearched = {key: value for key, value in arm.defaults.items() if key not in arm.space.axes}
    yield from _offers(unsearched, leaves(arm.method.Config), "    # fixed.")
    yield "    # vary.data.seed: [0, 1, 2]  # Repeat the arm for each value of any key.\n"


def _offers(values: Mapping[str, Any], fields: Mapping[str, FieldInfo], prefix: str) -> Iterator[str]:
    for key, value in values.items():
        description = fields[key].description if key in fields else None
        yield f"{prefix}{key}: {_yaml(value)}" + (f"  # {description}" if description else "")


def _yaml(value: Any) -> str:
    return value if is_plain(value, r"[A-Za-z]([\w/. -]*\w)?") else json.dumps(value, ensure_ascii=False)
