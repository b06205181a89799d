"""The pages of the keys that an experiment file takes, and of the built-in experiments."""

import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.dotted import leaves
from orchestrator.experiment.files import built_in_experiments
from orchestrator.experiment.schema import Arm
from scripts.reference.markdown import prose, table
from trainables.registry import BUILT_IN, method_class

_ARM_INTRODUCTION = """# Experiment keys

This page lists the keys of an arm. Each may also stand at the top of an experiment file, for all arms, or follow
`--set`. [Write an experiment](../how-to/experiments.md) explains the file, and [Method keys](methods.md) lists what
goes under `fixed` and `space`.

```sh
orchestrator sweep kandy2 --smoke --dry-run --set seeds=3 --set data.tasks=2
```

A key of `data` that the source does not read is an error, which lists those that it does read."""

_METHOD_INTRODUCTION = """# Method keys

This page lists the keys of each built-in method. Give one a value under `fixed`, or search over it under `space`.

```sh
orchestrator sweep kandy2 --smoke --dry-run --arm resnet50-continual --set buffer.size=50
```"""

_EXPERIMENT_INTRODUCTION = """# Built-in experiments

This page lists the experiments that you can run or extend by name, with their arms.

```sh
orchestrator sweep --list
```"""

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def arm_page() -> Iterator[str]:
    yield _ARM_INTRODUCTION
    sections: dict[str, dict[str, FieldInfo]] = {"The arm": {}}
    for key, field in leaves(Arm).items():
        section = f"`{key.partition('.')[0]}`" if "." in key else "The arm"
        sections.setdefault(section, {})[key] = field
    for title, fields in sections.items():
        yield f"## {title}"
        yield _key_table(fields)


def method_page() -> Iterator[str]:
    yield _METHOD_INTRODUCTION
    for name in BUILT_IN:
        method = method_class(name)
        yield f"## `{name}`"
        yield prose(inspect.getmodule(method).__doc__ or "")
        yield f"It learns these kinds of data: {', '.join(f'`{kind}`' for kind in method.kinds)}."
        yield _key_table(leaves(method.Config))


def experiment_page() -> Iterator[str]:
    yield _EXPERIMENT_INTRODUCTION
    experiments = {name: load_experiment(name) for name in built_in_experiments()}
    rows = [
        (f"`{name}`", experiment.description, ", ".join(f"`{arm.name}`" for arm in experiment.arms))
        for name, experiment in experiments.items()
    ]
    yield table(["Experiment", "What it is", "Arms that run by default"], rows)


def _key_table(fields: Mapping[str, FieldInfo]) -> str:
    rows = [(f"`{key}`", _default(field), _meaning(key, field)) for key, field in fields.items()]
    return table(["Key", "Default", "Meaning"], rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "unset" if field.default is None else f"`{json.dumps(field.default)}`"


def _meaning(key: str, field: FieldInfo) -> str:
    if not field.description:
        raise ValueError(f"The key `{key}` has no description. Give its Field one.")
    if get_origin(field.annotation) is Literal:
        return f"{field.description} One of {', '.join(f'`{each}`' for each in get_args(field.annotation))}."
    if bounds := list(_bounds(field.metadata)):
        return f"{field.description} It is {' and '.join(bounds)}."
    return field.description


def _bounds(constraints: list[Any]) -> Iterator[str]:
    for constraint in constraints:
        for name, words in _BOUNDS.items():
            if hasattr(constraint, name):
                yield f"{words} {getattr(constraint, name):,}"
