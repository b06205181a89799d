"""What a cell says: yes, no, unknown or a number."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from datagen.common.errors import UserError

CLASS_HEADERS = ("class", "classname", "classes", "category", "label", "labels", "labelname", "name")
"""As `header_key` spells them, the likeliest first."""
# A spreadsheet saves true and false in its user's language.
_YES = ("true", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "verdadero", "vero")
_NO = ("false", "no", "n", "-", "falsch", "faux", "falso")
_UNKNOWN = ("?", "unknown", "n/a", "#n/a", "na", "nan", "null")
_WORDS = {**dict.fromkeys(_YES, 1.0), **dict.fromkeys(_NO, 0.0)}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?", re.IGNORECASE)
_WHOLE = re.compile(r"-?[0-9]+([.,]0+|([.,][0-9]+)?[eE]\+[0-9]+)?")


def header_key(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell.lower())


def _plain(cell: str) -> str:
    """With ASCII's digits and minus sign."""
    return unicodedata.normalize("NFKC", cell.strip()).replace("−", "-")


def is_numeric(cell: str) -> bool:
    """With a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell) is not None


@lru_cache(4096)
def value_of(cell: str) -> float | None:
    """A number as it is, 1 for a yes, 0 for a no, and None for anything else."""
    word = _plain(cell).lower()
    return float(word.replace(",", ".")) if is_numeric(word) else _WORDS.get(word)


def plain_number(cell: str) -> str:
    """`3` for `3.0` and `3.00E+00`, as programs write whole numbers. Any other cell stays as it is."""
    if not (whole := _WHOLE.fullmatch(plain := _plain(cell))):
        return cell
    if not whole[1]:
        return plain
    value = value_of(plain)
    return str(int(value)) if value is not None and value.is_integer() else cell


def is_missing(cell: str) -> bool:
    """What a program writes for an empty cell. `unknown` may be a class."""
    return cell in ("", "?", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL")


def is_unknown(cell: str) -> bool:
    return cell.lower() in _UNKNOWN


def is_flag(cell: str) -> bool:
    return value_of(cell) in (0, 1)


def parse_flag(cell: str, where: str = "") -> bool:
    """`where` opens the message of an error."""
    if not is_flag(cell):
        raise UserError(f"{where + ': ' if where else ''}{cell!r} is neither true nor false. Write 1 or 0.")
    return value_of(cell) == 1


def holds_values(cells: Iterable[str]) -> bool:
    """Most of them: a slip in such a column is then an error, and does not make it a column of text."""
    written = [value_of(cell) is not None for cell in cells if cell]
    return 2 * sum(written) >= len(written)


def list_separator(cells: Iterable[str]) -> str:
    """The pattern that divides the lists in a column."""
    return "[;|\n]" if any(re.search("[;|\n]", cell) for cell in cells) else ","


def items_of(cell: str, separator: str) -> list[str]:
    if re.fullmatch(r"\[.*\]", cell):  # A list as Python or JSON writes it.
        return [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)]
    return re.split(separator, cell)
