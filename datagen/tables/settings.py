"""The keys of `data` that say what a table's columns and cells mean."""

import json
import re
import shlex
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from datagen.protocol.source import SPLITS, Split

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
    domain: str | None = Field(None, description="The column of domains, each of which is one task.")
    experience: str | None = Field(
        None, description="The column of the experience in which each class arrives."
    )
    unused: Names = Field(None, description="Columns that are not to be read.")

    def given(self) -> dict[str, list[str]]:
        """By key."""
        values: dict[str, Any] = dict(self)
        return {key: as_list(names) for key, names in values.items() if names}


class SplitWords(BaseModel):
    """What a column, a folder or a list calls each split, where that is not train, val and test."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    train: Names = Field(None, description="The value, or values, of training images.")
    val: Names = Field(None, description="Those of validation images.")
    test: Names = Field(None, description="Those of test images.")
    unused: Names = Field(None, description="Those of images that are to be left out.")

    def by_word(self) -> dict[str, Split | None]:
        """In lower case."""
        words: dict[str, Split | None] = {word.lower(): None for word in as_list(self.unused)}
        return words | {word.lower(): split for split in SPLITS for word in as_list(getattr(self, split))}


def assignment(key: str, value: list[str] | str | bool) -> str:
    """What follows `--set`, as a shell takes it."""
    if isinstance(value, bool):
        return f"{key}={json.dumps(value)}"
    names = as_list(value)
    if len(names) != 1:
        return shlex.quote(f"{key}=[{', '.join(map(_written, names))}]")
    return shlex.quote(f"{key}={names[0] if is_a_pattern(key, names[0]) else _written(names[0])}")


def is_a_pattern(key: str, text: str) -> bool:
    """Whether `--set` takes the text as it is. YAML would read `{label}/*` as a map, and `*.png` as an alias."""
    has_patterns = f".{key}".endswith((".data.layout", ".data.ignore"))
    return has_patterns and re.match(r"""(?![\["']).*[*{]""", text) is not None


def _written(name: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d][\w./-]*|[1-9][0-9]*", name) and name.lower() not in _CONSTANTS
    return name if is_plain else json.dumps(name, ensure_ascii=False)
