"""A table as text, whose numeric cells also remember their numbers."""

from dataclasses import dataclass, field
from typing import Any

MISSING = "–"


class Number(str):
    """A cell that shows a number. `value` is None when there is none, and `reason` may then say why."""

    value: float | None
    std: float | None
    reason: str

    def __new__(cls, text: str, value: float | None, std: float | None = None, reason: str = "") -> "Number":
        cell = super().__new__(cls, text)
        cell.value, cell.std, cell.reason = value, std, reason
        return cell


@dataclass(frozen=True)
class TextTable:
    name: str
    """The stem of its files."""
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def numeric(self, column: int) -> bool:
        return all(isinstance(row[column], Number) for row in self.rows)


def number(value: float | None, std: float | None = None, digits: int = 3, reason: str = "") -> Number:
    if value is None:
        return Number(MISSING, None, reason=reason)
    return Number(f"{value:z.{digits}f}" + ("" if std is None else f" ± {std:.{digits}f}"), value, std)


def summarised(arm: dict[str, Any], metric: str) -> Number:
    entry = arm["summary"].get(metric, {})
    digits = 1 if metric.startswith("concepts_used") else 3
    return number(entry.get("mean"), entry.get("std"), digits, entry.get("reason", ""))


