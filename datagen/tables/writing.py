"""Cells of the tables that we write."""


def as_written(cell: str) -> str:
    """Undoes `no_formula`."""
    return cell[1:] if cell.startswith("'") and no_formula(cell[1:]) == cell else cell


def no_formula(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text
