"""Checking dotted keys against a model, with a message that names where a wrong one was written."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from datagen.common.errors import UserError, suggest
from datagen.files.text import what_is_wrong
from orchestrator.experiment.dotted import leaves, nest

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], flat: Mapping[str, Any], origin: Callable[[str], str]) -> Model:
    try:
        return model.model_validate(nest(flat))
    except ValidationError as error:
        problem = error.errors()[0]
    known = leaves(model)
    parts = [str(part) for part in problem["loc"]]
    key = next((k for n in range(len(parts), 0, -1) if (k := ".".join(parts[:n])) in known), ".".join(parts))
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "missing":
        text = f"`{key}` is missing. Add it."
    elif problem["type"] == "extra_forbidden":
        text = f"there is no key `{key}`. {suggest(key, known)}"
    elif wrong := what_is_wrong(problem["input"]):
        text = f"`{key}` {wrong}."
    elif key in known:
        text = f"`{key}` cannot be {problem['input']!r}. {message.replace('Input', 'It', 1)}."
    else:
        text = f"{f'in `{key}`, ' if key else ''}{message}."
        # A rule over several keys is blamed on the first that its message names.
        named = (".".join(filter(None, [key, name])) for name in re.findall(r"`([\w.]+)", message))
        key = next((name for name in named if name in flat), key)
    raise UserError(f"{origin(key)}: {text}")
