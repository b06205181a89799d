"""The keys of `data` that say what a table's columns and cells mean."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from datagen.protocol.source import SPLITS, Split
from datagen.tables.reading import Column

Names = str | list[str] | None
_CONSTANTS = ("true", "false", "null")


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else names or []


class Columns(BaseModel):
    """The roles of a table's columns, by name or by number from 1, where their headers do not tell."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    image: str | None = Field(None, description="The column of images, or of their files.")
    label: Names = Field(
        None, description="The column of classes. Several give a class for each combination."
    )
    concepts: Names = Field(
        None, description="The columns of concepts: lists, yes and no, or several values."
    )
    split: str | None = Field(None, description="The column of splits.")
    group: str | None = Field(
        None,
        description="Each of its values stays in one split. By default, any column named like `patient_id`.",
    )
    unused: Names = Field(None, description="Columns that are not to be read.")

    def given(self) -> dict[str, list[str]]:
        """By key."""
        values: dict[str, Any] = dict(self)
        return {key: as_list(names) for key, names in values.items() if names}


class SplitWords(BaseModel):
    """What a table's column of splits calls each, where that is not train, val and test."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    train: Names = Field(None, description="The value, or values, of training images.")
    val: Names = Field(None, description="Those of validation images.")
    test: Names = Field(None, description="Those of test images.")

    def by_word(self) -> dict[str, Split]:
        return {word.lower(): split for split in SPLITS for word in as_list(getattr(self, split))}


def setting(key: str, columns: Sequence[Column]) -> str:
    """What follows `--set` to give the columns a role, as a shell takes it."""
    return assignment(f"data.columns.{key}", [column.heading or str(column.at + 1) for column in columns])


def assignment(key: str, names: Sequence[str]) -> str:
    def written(name: str) -> str:
        is_plain = re.fullmatch(r"[^\W\d][\w.-]*|[1-9][0-9]*", name) and name.lower() not in _CONSTANTS
        return name if is_plain else json.dumps(name, ensure_ascii=False)

    value = written(names[0]) if len(names) == 1 else f"[{', '.join(map(written, names))}]"
    return shlex.quote(f"{key}={value}")
