"""Tables as CSV and LaTeX, in which a user's names stay text."""

import csv
import io
import unicodedata
from itertools import groupby

from orchestrator.report.page import Number, TextTable

_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\, these would start an argument.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "-": "-{}",
    "±": r"$\pm$",
    "–": "--",
    "²": r"\textsuperscript{2}",
    "ß": r"\ss{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_UNICODE_MACRO = r"""% Text under XeLaTeX and LuaLaTeX, and its code points under pdfLaTeX.
\providecommand{\unicodetext}[2]{\ifdefined\Umathchar#1\else{[#2]}\fi}"""


def as_csv(table: TextTable) -> bytes:
    """Numbers keep all their digits, and a standard deviation gets a column of its own."""
    columns: list[list[object]] = []
    for position, heading in enumerate(table.header):
        cells = [row[position] for row in table.rows]
        values = [cell.value if isinstance(cell, Number) else _no_formula(cell) for cell in cells]
        columns.append([_no_formula(heading), *values])
        spreads = [cell.std if isinstance(cell, Number) else None for cell in cells]
        if any(spread is not None for spread in spreads):
            columns.append([_no_formula(f"{heading} std"), *spreads])
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue().encode(errors="replace")


def _no_formula(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


def as_latex(table: TextTable) -> bytes:
    """A `tabular` to `\\input`, which needs no package. The title and the notes are comments."""

    def line(cells: list[str]) -> str:
        texts = (
            latex_text(c).replace("-{}", "$-$") if isinstance(c, Number) else latex_text(c) for c in cells
        )
        return " & ".join(texts) + r" \\"

    alignment = "".join("r" if table.numeric(column) else "l" for column in range(len(table.header)))
    body = [line(table.header), r"\hline", *map(line, table.rows)]
    lines = [
        *(f"% {latex_text(text)}" for text in (table.title, *table.notes)),
        *([_UNICODE_MACRO] if any(r"\unicodetext" in text for text in body) else []),
        *(rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *body, r"\hline", r"\end{tabular}"),
    ]
    return "\n".join([*lines, ""]).encode()


def latex_text(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text))
    parts = []
    for known, run in groupby(printable, lambda character: _latex_character(character) is not None):
        characters = "".join(run)
        if known:
            parts += [_latex_character(character) or "" for character in characters]
        else:
            codes = " ".join(f"U+{ord(character):04X}" for character in characters)
            parts.append(rf"\unicodetext{{{characters}}}{{{codes}}}")
    return "".join(parts)


def _latex_character(character: str) -> str | None:
    """None when LaTeX's own fonts lack it."""
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return None
