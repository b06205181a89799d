"""`vary`: one arm repeated over the values of some keys."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from datagen.errors import UserError
from orchestrator.experiment.files import override
from orchestrator.experiment.layers import Draft, apply

MAX_ARMS = 1000


def repeats(draft: Draft) -> Iterator[Draft]:
    """An arm for each combination of the varied values, or `draft` itself if it varies nothing."""
    count = 1
    for key, setting in draft.varied.items():
        if not isinstance(setting.value, list) or not setting.value:
            raise UserError(f"{setting.origin}: give `vary.{key}` a list of values, such as [50, 200].")
        if len({_shown(value) for value in setting.value}) < len(setting.value):
            raise UserError(f"{setting.origin}: `vary.{key}` repeats a value. Give each once.")
        if (count := count * len(setting.value)) > MAX_ARMS:
            raise UserError(
                f"{setting.origin}: `vary` would make more than {MAX_ARMS:,} arms. Give fewer values."
            )
    for values in itertools.product(*(setting.value for setting in draft.varied.values())):
        chosen = dict(zip(draft.varied, values, strict=True))
        name = " ".join([draft.name, *(f"{key}={_shown(value)}" for key, value in chosen.items())])
        varied = {"family": draft.name, "values": chosen} if chosen else None
        repeat = replace(draft, name=name, settings=dict(draft.settings), varied={}, repeat_of=varied)
        for key, value in chosen.items():
            given = draft.varied[key]
            apply(override(key, value, given.origin, given.folder), {name: repeat})
        yield repeat


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
