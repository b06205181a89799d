"""Cells of the tables that we write."""


def no_formula(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text
