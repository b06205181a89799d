"""The results table, and how a terminal shows it."""

import textwrap
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from orchestrator.report.glossary import LOWER_IS_BETTER, TERMS
from orchestrator.report.over_seeds import differences
from orchestrator.report.page import MISSING, Number, TextTable, chance, number, summarised
from trainables.metrics.sheet import UNTRAINED

_COLUMNS = {
    "accuracy": "avg_accuracy",
    "chance": "",
    "balanced accuracy": "balanced_accuracy",
    "last accuracy": "last_accuracy",
    "incremental accuracy": "avg_incremental_accuracy",
    "task-incremental accuracy": "task_incremental_accuracy",
    "rule fidelity": "rule_fidelity",
    "forgetting": "avg_forgetting",
    "probe": "probe_accuracy",
    "concepts a class": "concepts_per_class",
}
_CONCEPT_COLUMNS = {
    "concept recovery": "concept_recovery",
    "untaught recovery": "concept_recovery_untaught",
    "concept AUC": "concept_auc",
    "unseen-class AUC": "concept_auc_unseen",
}
_BY_IMAGE = ("last_accuracy", "avg_incremental_accuracy")
_IN_A_TERMINAL = ("concept_recovery", "concept_auc")
_NARROWEST_HEADING = 9


def results_table(results: dict[str, Any], *, compact: bool = True) -> TextTable:
    """Each arm's main figures, and the paper's. `compact` puts a concept score and its twin in one cell."""
    arms = results["arms"]
    cells: list[dict[str, str]] = []
    notes = []
    for name, arm in arms.items():
        paper = arm["paper"] or {}
        published = number(paper.get("avg_accuracy"), paper.get("avg_accuracy_std"), digits=2)
        if published.value is not None:
            notes.append(f"* {paper['source']}")
        elif metric := next((metric for metric in _BY_IMAGE if paper.get(metric) is not None), None):
            published = number(paper[metric])
            notes.append(f"* The {TERMS[metric].title} beside {name}: {paper['source']}")
        if published.value is not None:
            published = Number(f"{published} *", published.value, published.std)
        share = arm["seeds"][0]["memory"]["buffer_share"] if arm["seeds"] else None
        row = {"arm": name, **{heading: summarised(arm, metric) for heading, metric in _COLUMNS.items()}}
        row["chance"] = number(chance(arm))
        row |= _concept_cells(arm, compact)
        row |= {metric: summarised(arm, metric) for metric in own_metrics(arms)}
        row["past data held"] = Number(MISSING if share is None else f"{share:.0%}", share)
        cells.append({**row, "seeds": number(len(arm["seeds"]), digits=0), "paper": published})
        notes += arm["notes"]
        notes += [f"{name}, seed {seed['seed']}: {seed['cause']}" for seed in arm["failed_seeds"]]
        if not arm["finished"]:
            notes.append(f"{name} has not finished.")
        elif arm["best_config"] is None:
            notes.append(f"Every trial of {name} failed.")
    notes += _cautions(arms)
    on_val = [name for name, arm in arms.items() if arm["evaluated_on"] == "val"]
    on_test = any(arm["evaluated_on"] == "test" for arm in arms.values())
    if on_val:
        which = ", ".join(on_val) if on_test else "All arms"
        notes.append(
            f"{which}: scored on validation data, which also chose the configs. These are no test results."
        )
    split = "validation" if on_val and not on_test else "test"
    title = f"{results['experiment']}: {split} results, mean ± standard deviation over seeds"
    notes = sorted(dict.fromkeys(notes), key=lambda note: not note.startswith("*"))
    header = [heading for heading in (cells[0] if cells else ()) if any(c[heading] != MISSING for c in cells)]
    if compact and all(_alike(row["last accuracy"], row["accuracy"]) for row in cells):
        header = [heading for heading in header if heading != "last accuracy"]
    is_imbalanced = any("imbalanced" in note for arm in arms.values() for note in arm.get("data_notes", ()))
    if not is_imbalanced and all(_alike(row["balanced accuracy"], row["last accuracy"]) for row in cells):
        header = [heading for heading in header if heading != "balanced accuracy"]
    ranked = {heading: metric for heading, metric in (_COLUMNS | _CONCEPT_COLUMNS).items() if metric}
    best = {
        (row, column)
        for column, heading in enumerate(header)
        if heading in ranked
        for row in best_rows([each[heading] for each in cells], ranked[heading] in LOWER_IS_BETTER)
    }
    best |= {(row, 0) for row, column in best if header[column] == "accuracy"}
    shown = {heading: "before training" for heading in header if heading.startswith("untrained ")}
    rows = [[row[heading] for heading in header] for row in cells]
    return TextTable("results", title, header, rows, notes, frozenset(best), shown)


def row_in_words(results: dict[str, Any]) -> str:
    """The row of the one arm in `results`, as a line that needs no table around it."""
    table, (arm,) = results_table(results), results["arms"].values()
    (name, *cells), split = table.rows[0], "validation" if arm["evaluated_on"] == "val" else "test"
    pairs = zip(table.header[1:], cells, strict=True)
    figures = (
        f"{heading} {cell}" for heading, cell in pairs if heading != "paper"
    )  # That needs its footnote.
    return f"result: {name} on {split} data: {', '.join(figures)}"


def _alike(first: Any, second: Any) -> bool:
    """Whether the first `Number` adds nothing to the second."""
    return first.value is None or abs(first.value - second.value) < 1e-9


def own_metrics(arms: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(metric for arm in arms.values() for metric in arm.get("own_metrics", ())))


def best_rows(cells: Sequence[str], lowest: bool) -> list[int]:
    """Those whose number, as it is shown, is the best. None where nothing is compared."""
    values = {
        row: cell.value
        for row, cell in enumerate(cells)
        if isinstance(cell, Number) and cell.value is not None
    }
    if len(values) < 2:
        return []
    best = cells[(min if lowest else max)(values, key=values.__getitem__)].split()[0]
    return [row for row in values if cells[row].split()[0] == best]


def _cautions(arms: dict[str, Any]) -> list[str]:
    """Arms that show nothing, and arms whose figures are not for the same problem."""
    notes = []
    gains = {name: gain for name, arm in arms.items() if (gain := arm.get("above_chance"))}
    if weak := [name for name, gain in gains.items() if gain["includes_zero"] or gain["difference"] < 0]:
        notes.append(
            f"Not shown to beat chance (the best score without looking at the image): {', '.join(weak)}."
        )
    scored = [(name, arm) for name, arm in arms.items() if arm["seeds"]]
    words = {"data": "different data", "order": "a different order", "experiences": "different experiences"}
    unlike: dict[str, list[str]] = {}
    for name, arm in scored[1:]:
        if found := differences(scored[0][1], arm):
            unlike.setdefault(" and ".join(words[each] for each in found), []).append(name)
    return notes + [
        f"Compared with {scored[0][0]}, these have {what}: {', '.join(names)}."
        for what, names in unlike.items()
    ]


def _concept_cells(arm: dict[str, Any], compact: bool) -> dict[str, str]:
    cells: dict[str, str] = {}
    for heading, metric in _CONCEPT_COLUMNS.items():
        trained, untrained = summarised(arm, metric), summarised(arm, metric + UNTRAINED)
        short = heading.removeprefix("concept ")
        if not compact:
            cells.update({heading: trained, f"untrained {short}": untrained})
        elif metric in _IN_A_TERMINAL:
            pair = f"{number(trained.value, digits=2)} ({number(untrained.value, digits=2)})"
            cells[f"{short} (untrained)"] = Number(MISSING if trained.value is None else pair, trained.value)
    return cells


def print_table(content: TextTable) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for position, heading in enumerate(content.header):
        width = max(_NARROWEST_HEADING, *(len(row[position]) for row in content.rows))
        lines = textwrap.fill(heading, width, break_long_words=False)
        table.add_column(Text(lines), justify="right" if position else "left", overflow="fold")
    for row in content.rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(f"\n{content.title}\n", soft_wrap=True)
    console.print(table)
    if content.notes:
        console.print("\n" + "\n".join(content.notes), soft_wrap=True)
