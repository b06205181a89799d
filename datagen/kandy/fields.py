"""Typed access to the values of a YAML file, with errors that name the line."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from datagen.errors import UserError, suggest
from datagen.textfiles import Document, parse_flag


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
        return self.error(f"{name} must be {what}, not {found}.")

    def get(self, key: str, default: Any = None) -> "Field":
        """A value of this map."""
        return Field(self.document, self.value.get(key, default), (*self.keys, key))

    def entries(self) -> list["Field"]:
        """The entries of this list."""
        if not isinstance(self.value, list):
            raise self.expected("a list")
        return [Field(self.document, value, (*self.keys, index)) for index, value in enumerate(self.value)]

    def check_keys(self, required: Collection[str], optional: Collection[str] = ()) -> None:
        """Refuses anything but a map with all required keys and no unknown one."""
        known = [*required, *optional]
        if not isinstance(self.value, dict):
            raise self.expected(f"a map with the keys {', '.join(required or optional)}")
        for key in self.value:
            if key not in known:
                raise self.get(key).error(f"unknown key {key!r}. {suggest(key, known)}")
        for key in required:
            if key not in self.value:
                raise self.error(f"the key {key!r} is missing. Add it.")

    def integer(self, low: int, high: int) -> int:
        """A whole number in a closed range."""
        if type(self.value) not in (int, float) or not low <= self.value <= high or self.value % 1:
            raise self.expected(f"a whole number from {low:,} to {high:,}")
        return int(self.value)

    def number(self, low: float, high: float) -> float:
        """A number in a closed range."""
        if type(self.value) not in (int, float) or not low <= self.value <= high:
            raise self.expected(f"a number from {low} to {high}")
        return float(self.value)

    def flag(self) -> bool:
        """True or false, also in the spellings of YAML 1.1."""
        word = str(self.value).lower()
        return word == "on" if word in ("on", "off") else parse_flag(word, self.where)

    def text(self) -> str:
        """Text, or a number as text."""
        if self.value is None or isinstance(self.value, list | dict):
            raise self.expected("text")
        return str(self.value)

    def choice(self, options: Collection[str]) -> str:
        """One of the lower-case `options`, written in any case."""
        word = self.text().strip().lower()
        if word not in options:
            raise self.error(f"unknown value {word!r}. {suggest(word, options)}")
        return word
