"""The table for a paper: chosen arms and columns in booktabs, with the best of each column in bold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from datagen.errors import UserError, suggest
from orchestrator.report.glossary import LOWER_IS_BETTER, TERMS
from orchestrator.report.page import TextTable, chance, number
from orchestrator.report.summary import best_rows, own_metrics, results_table
from orchestrator.report.table_files import as_latex

_COUNTS = ("concepts_used", "concepts_per_class")
_USUAL = ("avg_accuracy", "avg_forgetting")


@dataclass(frozen=True)
class TableOptions:
    """The flags of `report --table`."""

    columns: Sequence[str]
    arms: Sequence[str]
    labels: Sequence[str]
    percent: bool


def paper_table(results: dict[str, Any], options: TableOptions) -> bytes:
    every = results["arms"]
    labels = dict(_label(text, every) for text in options.labels)
    for name in (name for name in options.arms if name not in every):
        raise UserError(f"--arm: there is no arm {name!r}. {suggest(name, every)}")
    arms = {name: every[name] for name in options.arms or every}
    defined = [m for arm in arms.values() for m, entry in arm["summary"].items() if entry["mean"] is not None]
    if not defined:
        raise UserError("No arm has a final run yet, so there is no table. Let the sweep finish.")
    asked = [word.strip() for text in options.columns for word in text.split(",") if word.strip()]
    usual = [metric for metric in (*_USUAL, *own_metrics(arms)) if metric in defined]
    header, columns, best = ["Method"], [], set()
    for position, word in enumerate(asked or usual, 1):
        metric, title, lowest = _column(word, list(dict.fromkeys(defined)))
        scale, digits = (1, 1) if metric.startswith(_COUNTS) else (100, 1) if options.percent else (1, 3)
        cells = [_cell(arm, metric, scale, digits) for arm in arms.values()]
        header.append(title + " (%)" * (scale == 100))
        columns.append(cells)
        best |= {(row, position) for row in ([] if lowest is None else best_rows(cells, lowest))}
    rows = [[labels.get(name, name), *cells] for name, *cells in zip(arms, *columns, strict=True)]
    whole = results_table({**results, "arms": arms})
    return as_latex(
        TextTable("paper", whole.title, header, rows, whole.notes, frozenset(best)), booktabs=True
    )


def _label(text: str, arms: dict[str, Any]) -> tuple[str, str]:
    """An arm's name may itself hold a `=`."""
    if not (name := max((name for name in arms if text.startswith(f"{name}=")), key=len, default=None)):
        raise UserError(f"--label {text}: write ARM=TEXT. {suggest(text.partition('=')[0], arms)}")
    return name, text.removeprefix(f"{name}=")


def _column(word: str, defined: Sequence[str]) -> tuple[str, str, bool | None]:
    """From `METRIC[:min|:max][=TITLE]`: the metric, its heading, and whether the lowest is best, if known."""
    chosen, _, title = word.partition("=")
    name, _, direction = chosen.strip().partition(":")
    metric = next((key for key, term in TERMS.items() if term.title.lower() == name.lower()), name)
    if metric not in (known := [*defined, "chance"]):
        raise UserError(f"--columns: no arm has a value of {name!r}. {suggest(name, known)}")
    if direction not in ("", "min", "max"):
        raise UserError(f"--columns {word}: after the colon, write min or max.")
    lowest = direction == "min" if direction else metric in LOWER_IS_BETTER if metric in TERMS else None
    usual = TERMS[metric].title if metric in TERMS else metric.replace("_", " ")
    return metric, title.strip() or usual[0].upper() + usual[1:], lowest


def _cell(arm: dict[str, Any], metric: str, scale: int, digits: int) -> str:
    entry: dict[str, Any] = {"mean": chance(arm)} if metric == "chance" else arm["summary"].get(metric, {})
    mean, std = (None if entry.get(key) is None else scale * entry[key] for key in ("mean", "std"))
    return number(mean, std, digits)
