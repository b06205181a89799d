"""Checks the values of a YAML file with pydantic, and words its errors with the file and line."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache, reduce
from typing import Annotated, Any

from pydantic import ConfigDict, GetPydanticSchema, TypeAdapter, ValidationError
from pydantic_core import core_schema as core

from datagen.common.errors import UserError, suggest
from datagen.files.text import Document, what_is_wrong
from datagen.tables.words import parse_flag

_adapter = cache(TypeAdapter)


def must_be(what: str, *steps: core.CoreSchema | Callable[[Any], Any]) -> GetPydanticSchema:
    """Annotates a value that goes through `steps` in turn. `what` describes it if one of them refuses."""
    chain = [core.no_info_plain_validator_function(step) if callable(step) else step for step in steps]
    schema = core.custom_error_schema(core.chain_schema(chain), "must_be", custom_error_message=what)
    return GetPydanticSchema(lambda *_: schema)


def whole(low: int, high: int) -> GetPydanticSchema:
    """Annotates a whole number in a closed range. `2.0` is one, and `true` is not."""
    number = core.union_schema([core.int_schema(strict=True), core.float_schema(strict=True)])
    return must_be(f"a whole number from {low:,} to {high:,}", number, core.int_schema(ge=low, le=high))


def one_of(*words: str) -> GetPydanticSchema:
    word = core.str_schema(strip_whitespace=True, to_lower=True)
    return must_be(f"one of {', '.join(words)}", word, core.literal_schema([*words]))


def _flag(value: object) -> bool:
    """As in a table's cell, or in the spellings of YAML 1.1."""
    with suppress(UserError):
        return parse_flag(str(value))
    return _adapter(bool).validate_python(value)


Flag = Annotated[bool, must_be("true or false", _flag)]
Share = Annotated[float, must_be("a number from 0 to 1", core.float_schema(strict=True, ge=0, le=1))]
Degrees = Annotated[
    float, must_be("degrees from -360 to 360", core.float_schema(strict=True, ge=-360, le=360))
]
Text = Annotated[str, must_be("text", core.is_instance_schema((str, int, float)), str)]


class Keys:
    """The base of a dataclass whose fields are all the keys that a map may have."""

    __pydantic_config__ = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Field:
    """One value of a document."""

    document: Document
    value: Any
    keys: tuple[str | int, ...] = ()

    @property
    def where(self) -> str:
        """The file and line."""
        return self.document.where(*self.keys)

    def error(self, problem: str) -> UserError:
        """An error at this value's line."""
        return UserError(f"{self.where}: {problem}")

    def expected(self, what: str) -> UserError:
        """An error that says what this value must be."""
        name = next((repr(key) for key in reversed(self.keys) if isinstance(key, str)), "the file")
        if self.keys and isinstance(self.keys[-1], int):
            name = f"each entry of {name}"
        found = "empty" if self.value is None else f"{self.value!r:.60}"
        hint = f" It {wrong}." if self.value and (wrong := what_is_wrong(self.value)) else ""
        return self.error(f"{name} must be {what}, not {found}.{hint}")

    def get(self, key: str | int) -> "Field":
        """A value of this map or list. An absent key gives an empty one."""
        if isinstance(self.value, str):  # A lone word may stand for a list of one.
            return self
        value = self.value.get(key) if isinstance(self.value, dict) else self.value[key]
        return Field(self.document, value, (*self.keys, key))

    def entries(self) -> list["Field"]:
        """The entries of this list."""
        if not isinstance(self.value, list):
            raise self.expected("a list")
        return [self.get(index) for index in range(len(self.value))]

    def read(self, kind: Any) -> Any:
        """This value as `kind`: an annotated type, or a dataclass that derives from `Keys`."""
        try:
            return _adapter(kind).validate_python(self.value)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is what needs fixing.
            first = min(error.errors(), key=lambda one: one["type"] != "unexpected_keyword_argument")
        at = reduce(Field.get, first["loc"], self)
        match first["type"]:
            case "unexpected_keyword_argument":
                known = [field.name for field in fields(kind)]
                raise at.error(f"unknown key {at.keys[-1]!r}. {suggest(str(at.keys[-1]), known)}")
            case "missing":
                raise at.error(f"the key {at.keys[-1]!r} is missing. Add it.")
            case "dataclass_type":
                raise at.expected(f"a map with the keys {', '.join(field.name for field in fields(kind))}")
        raise at.expected("a list" if first["type"] == "tuple_type" else first["msg"])
