"""Tables as CSV and LaTeX, in which a user's names stay text."""

import csv
import io
import unicodedata
from itertools import groupby

from datagen.tables.writing import no_formula
from orchestrator.report.content.blocks import Latex, Number, TextTable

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
    "†": r"$^\dagger$",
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
        values = [cell.value if isinstance(cell, Number) else no_formula(cell) for cell in cells]
        columns.append([no_formula(heading), *values])
        spreads = [cell.std if isinstance(cell, Number) else None for cell in cells]
        if any(spread is not None for spread in spreads):
            columns.append([no_formula(f"{heading} std"), *spreads])
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue().encode(errors="replace")


def as_latex(table: TextTable, *, booktabs: bool = False) -> bytes:
    """A `tabular` to `\\input`. The title and notes are comments. Only `booktabs` needs a package, and marks."""

    def line(cells: list[str], row: int | None = None) -> str:
        texts = [
            latex_text(c).replace("-{}", "$-$") if isinstance(c, Number) else latex_text(c) for c in cells
        ]
        marked = (
            rf"\textbf{{{t}}}" if booktabs and (row, at) in table.best else t for at, t in enumerate(texts)
        )
        return " & ".join(marked) + r" \\"

    top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else [r"\hline"] * 3
    alignment = "".join("r" if table.numeric(column) else "l" for column in range(len(table.header)))
    body = [
        *_group_lines(table),
        line(table.header),
        middle,
        *(line(cells, row) for row, cells in enumerate(table.rows)),
    ]
    lines = [
        *(f"% {latex_text(text)}" for text in (table.title, *table.notes)),
        *([r"% It needs \usepackage{booktabs}."] * booktabs),
        *([_UNICODE_MACRO] if any(r"\unicodetext" in text for text in body) else []),
        *(rf"\begin{{tabular}}{{{alignment}}}", top, *body, bottom, *_legend(table), r"\end{tabular}"),
    ]
    return "\n".join([*lines, ""]).encode()


def _group_lines(table: TextTable) -> list[str]:
    if not table.groups:
        return []
    width = (len(table.header) - 1) // len(table.groups)
    titles = "".join(rf" & \multicolumn{{{width}}}{{c}}{{{latex_text(title)}}}" for title in table.groups)
    starts = range(2, len(table.header) + 1, width)
    return [titles.lstrip() + r" \\", " ".join(rf"\cmidrule(lr){{{at}-{at + width - 1}}}" for at in starts)]


def _legend(table: TextTable) -> list[str]:
    """A reader of the paper sees no comment, so the table itself says what its ± is."""
    has_spread = any(isinstance(cell, Number) and cell.std is not None for row in table.rows for cell in row)
    usual = ["± is the standard deviation over runs.", "It leaves out the test images' own error."]
    return [
        rf"\multicolumn{{{len(table.header)}}}{{l}}{{\footnotesize {latex_text(text)}}} \\"
        for text in table.legend or (usual if has_spread else ())
    ]


def latex_text(text: str) -> str:
    if isinstance(text, Latex):
        return text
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
