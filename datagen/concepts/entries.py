"""What one file of concepts says, before its keys are matched to classes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datagen.common.errors import UserError
from datagen.tables.class_lists import ORIGIN
from datagen.tables.words import is_numeric, value_of


@dataclass
class Entries:
    path: Path
    threshold: float | None
    by_key: dict[str, Any] = field(default_factory=dict)
    origin: Any = None
    skipped: list[str] = field(default_factory=list)
    has_numbers: bool = False

    def is_present(self, cell: str, where: str) -> bool:
        """A class lists a concept or does not, so a blank and -1 are a no."""
        if (value := value_of(cell or "no")) is None:
            raise UserError(f"{where}: {cell!r} is neither true nor false. Write 1 or 0.")
        if self.threshold is not None and is_numeric(cell):
            self.has_numbers = True
            return value > self.threshold
        if value not in (-1, 0, 1):
            raise UserError(
                f"{where}: {cell} is neither 1 nor 0. To give a class the concepts above some "
                "number, set `concepts.threshold` to it."
            )
        return value == 1

    def own(self, key: str, line: int) -> list[str]:
        """The list of the class that a line names."""
        if not key or key == ORIGIN:
            raise UserError(f"{self.path}, line {line}: the class is missing. Give it on every row.")
        return self.by_key.setdefault(key, [])
