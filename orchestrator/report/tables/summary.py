"""The results table, and how a terminal shows it."""

import io
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from orchestrator.report.content.blocks import (
    MISSING,
    Number,
    TextTable,
    chance,
    kept_bytes,
    margin,
    number,
    summarised,
)
from orchestrator.report.content.glossary import ACCURACY, TERMS, metric_of, title_of
from orchestrator.report.results.over_seeds import differences
from orchestrator.report.tables.bold import CAPTION, bold_arms
from orchestrator.upgrade.faults import in_words
from trainables.metrics.sheet import LOWER_IS_BETTER, UNTRAINED

KEPT = "kept between tasks"
_OVER_TASKS = TERMS["avg_accuracy"].title
_COLUMNS = {
    "accuracy": ACCURACY,
    "validation": "val_accuracy",
    "chance": "",
    "95% interval": "",
    "±95%": "",
    "accuracy without copies": "accuracy_without_copies",
    "balanced accuracy": "balanced_accuracy",
    _OVER_TASKS: "avg_accuracy",
    "incremental accuracy": "avg_incremental_accuracy",
    "task-incremental accuracy": "task_incremental_accuracy",
    "rule fidelity": "rule_fidelity",
    "forgetting": "avg_forgetting",
    "calibration error": "calibration_error",
    "probe": "probe_accuracy",
    "concepts a class": "concepts_per_class",
}
_CONCEPT_COLUMNS = {
    "concept recovery": "concept_recovery",
    "untaught recovery": "concept_recovery_untaught",
    "concept AUC": "concept_auc",
    "unseen-class AUC": "concept_auc_unseen",
    "concept accuracy": "concept_accuracy",
    "held-out concept accuracy": "concept_accuracy_held_out",
}
_OTHER_HEADINGS = ("arm", "seeds", "folds", "paper")
_BY_IMAGE = ("last_accuracy", "avg_incremental_accuracy")
_IN_A_TERMINAL = ("concept_recovery", "concept_auc", "concept_accuracy_held_out")
_NARROWEST_HEADING = 9
_MARGIN = "±95% is how far the accuracy's interval reaches, over the scored images and the seeds."


def results_table(results: dict[str, Any], *, compact: bool = True) -> TextTable:
    """Each arm's main figures, and the paper's. `compact` puts a concept score and its control in one cell."""
    arms = results["arms"]
    own = own_metrics(arms)
    cells = [_row(name, arm, own, compact) for name, arm in arms.items()]
    header = _header(cells, arms, compact)
    rows = [[row[heading] for heading in header] for row in cells]
    shown = {heading: "before training" for heading in header if heading.startswith("untrained ")}
    notes = _notes(arms) + ([_MARGIN] if "±95%" in header else [])
    best = _best_cells(results, cells, header)
    return TextTable("results", _title(results), header, rows, notes, best, shown, best_caption=CAPTION)


def _row(name: str, arm: dict[str, Any], own: Sequence[str], compact: bool) -> dict[str, str]:
    """A cell for every heading. `own` are the users' metrics."""
    share = arm["seeds"][0]["memory"]["buffer_share"] if arm["seeds"] else None
    metrics = {heading: metric_of(column, arm) for heading, column in _COLUMNS.items()}
    if arm["headline"] == metrics[_OVER_TASKS]:
        metrics[_OVER_TASKS] = ""
    return {
        "arm": name,
        **{heading: summarised(arm, "" if metric in own else metric) for heading, metric in metrics.items()},
        "95% interval": MISSING if compact else _interval(arm),
        "±95%": number(margin(arm, arm["headline"]) if compact else None, digits=2),
        "chance": number(chance(arm)),
        **_concept_cells(arm, own, compact),
        **{_own_heading(metric): summarised(arm, metric) for metric in own},
        "samples replayed": Number(MISSING if share is None else f"{share:.0%}", share),
        KEPT: kept_bytes(arm),
        "seeds": number(len(arm["seeds"]) // arm.get("folds", 1), digits=0),
        "folds": number(arm.get("folds"), digits=0),
        "paper": _published(name, arm)[0],
    }


def _own_heading(metric: str) -> str:
    return f"{metric} (yours)" if metric in (*_COLUMNS, *_OTHER_HEADINGS) else metric


def _interval(arm: dict[str, Any]) -> str:
    """Of the accuracy, over the test images and the seeds."""
    ends = arm["intervals"].get(arm["headline"])
    return f"{ends[0]:.2f}–{ends[1]:.2f}" if ends else MISSING


def _published(name: str, arm: dict[str, Any]) -> tuple[Number, list[str]]:
    """The paper's figure for the arm, and its footnote if there is one."""
    paper = arm["paper"] or {}
    figure = number(paper.get("avg_accuracy"), paper.get("avg_accuracy_std"), digits=2)
    if figure.value is not None:
        which = "" if arm["headline"] == "avg_accuracy" else f"The {_OVER_TASKS}: "
        footnote = f"* {which}{paper['source']}"
    elif metric := next((metric for metric in _BY_IMAGE if paper.get(metric) is not None), None):
        figure, footnote = (
            number(paper[metric]),
            f"* The {title_of(metric, [arm])} beside {name}: {paper['source']}",
        )
    else:
        return figure, []
    return Number(f"{figure} *", figure.value, figure.std), [footnote]


def _header(cells: Sequence[dict[str, str]], arms: dict[str, Any], compact: bool) -> list[str]:
    """Without the columns that are empty, or that repeat another."""
    if not cells:
        return []
    left_out = {heading for heading in cells[0] if all(row[heading] == MISSING for row in cells)}
    if compact:
        left_out |= _not_in_a_terminal(cells)
    if not any(arm.get("shows_validation") for arm in arms.values()):
        left_out.add("validation")
    is_imbalanced = any("imbalanced" in note for arm in arms.values() for note in arm.get("data_notes", ()))
    if not is_imbalanced and _repeats(cells, "balanced accuracy", "accuracy"):
        left_out.add("balanced accuracy")
    return [heading for heading in cells[0] if heading not in left_out]


def _not_in_a_terminal(cells: Sequence[dict[str, str]]) -> set[str]:
    repeated = [_OVER_TASKS] if _repeats(cells, _OVER_TASKS, "accuracy") else []
    return {"calibration error", "samples replayed", *repeated}


def _best_cells(
    results: dict[str, Any], cells: Sequence[dict[str, str]], header: Sequence[str]
) -> frozenset[tuple[int, int]]:
    """The row and column of each column's best figures, and of the names of the most accurate arms."""
    metrics, best = {"arm": ACCURACY} | _COLUMNS | _CONCEPT_COLUMNS, set()
    for column, heading in enumerate(header):
        if metric := metrics.get(heading):
            bold = bold_arms(results, metric, metric in LOWER_IS_BETTER)
            shown = ((row, own["arm"]) for row, own in enumerate(cells) if own[heading] != MISSING)
            best |= {(row, column) for row, name in shown if name in bold}
    return frozenset(best)


def _scored_on(split: str, arms: dict[str, Any]) -> list[str]:
    return [name for name, arm in arms.items() if arm["evaluated_on"] == split]


def _title(results: dict[str, Any]) -> str:
    arms = results["arms"]
    split = "validation" if _scored_on("val", arms) and not _scored_on("test", arms) else "test"
    return f"{results['experiment']}: {split} results, mean ± standard deviation over seeds"


def _notes(arms: dict[str, Any]) -> list[str]:
    """Each once, with the footnotes first."""
    notes = [note for name, arm in arms.items() for note in _arm_notes(name, arm)] + _cautions(arms)
    if on_val := _scored_on("val", arms):
        which = ", ".join(on_val) if _scored_on("test", arms) else "All arms"
        notes.append(
            f"{which}: scored on validation data, which also chose the configs. These are no test results."
        )
    return sorted(dict.fromkeys(notes), key=lambda note: not note.startswith("*"))


def _arm_notes(name: str, arm: dict[str, Any]) -> list[str]:
    notes = [*_published(name, arm)[1], *arm["notes"]]
    if arm["outdated"]:
        notes.insert(0, f"{in_words(name, arm['outdated'])} Its sweep with --redo search computes it again.")
    notes += [f"{name}, seed {seed['seed']}: {seed['cause']}" for seed in arm["failed_seeds"]]
    if not arm["finished"]:
        notes.append(f"{name} has not finished.")
    elif arm["best_config"] is None:
        notes.append(f"Every trial of {name} failed.")
    return notes


def row_in_words(name: str, arm: dict[str, Any]) -> str:
    """An arm's row, as a line that needs no table around it."""
    table = results_table({"experiment": name, "arms": {name: arm}, "comparisons": []})
    cells, split = table.rows[0][1:], "validation" if arm["evaluated_on"] == "val" else "test"
    pairs = zip(table.header[1:], cells, strict=True)
    figures = (
        f"{heading} {cell}" for heading, cell in pairs if heading != "paper"
    )  # That needs its footnote.
    return f"result: {name} on {split} data: {', '.join(figures)}"


def _repeats(cells: Sequence[dict[str, Any]], heading: str, other: str) -> bool:
    """Whether the column `heading` adds nothing to the column `other`."""
    pairs = ((row[heading].value, row[other].value) for row in cells)
    return all(value is None or abs(value - beside) < 1e-9 for value, beside in pairs)


def own_metrics(arms: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(metric for arm in arms.values() for metric in arm.get("own_metrics", ())))


def _cautions(arms: dict[str, Any]) -> list[str]:
    """Arms that show nothing, and arms whose figures are not for the same problem."""
    notes = [note for name, arm in arms.items() if (note := _without_rules(name, arm))]
    gains = {name: gain for name, arm in arms.items() if (gain := arm.get("above_chance"))}
    if weak := [name for name, gain in gains.items() if gain["includes_zero"] or gain["difference"] < 0]:
        notes.append(
            f"Not shown to beat chance (the best score without looking at the image): {', '.join(weak)}. "
            "Their 95% intervals reach it. More seeds or test images would narrow them."
        )
    return notes + _unlike_arms(arms)


def _without_rules(name: str, arm: dict[str, Any]) -> str | None:
    by_seed = [seed["rules"] for seed in arm["seeds"] if "rules" in seed]
    # The rules of an older run have no verdict.
    doubts = [
        Counter(rule.get("verdict", "no rule that fits") for rule in rules if not rule["fits"])
        for rules in by_seed
    ]
    unit, parts = "tasks" if arm["kind"] == "binary" else "classes", []
    for verdict in sorted(set().union(*doubts)):
        least, most = (extreme(own[verdict] for own in doubts) for extreme in (min, max))
        amount = str(most) if least == most else f"{least} to {most}"
        parts.append(f"{verdict} for {amount} of its {len(by_seed[0])} {unit}")
    return f"{name}: {'; '.join(parts)}." if parts else None


def _unlike_arms(arms: dict[str, Any]) -> list[str]:
    scored = [(name, arm) for name, arm in arms.items() if arm["seeds"]]
    words = {"data": "different data", "order": "a different order", "experiences": "different experiences"}
    unlike: dict[str, list[str]] = {}
    for name, arm in scored[1:]:
        if found := differences(scored[0][1], arm):
            unlike.setdefault(" and ".join(words[each] for each in found), []).append(name)
    return [
        f"Compared with {scored[0][0]}, these have {what}: {', '.join(names)}."
        for what, names in unlike.items()
    ]


def _concept_cells(arm: dict[str, Any], own: Sequence[str], compact: bool) -> dict[str, str]:
    cells: dict[str, str] = {}
    for heading, metric in _CONCEPT_COLUMNS.items():
        if metric in own:
            continue
        trained, untrained = summarised(arm, metric), summarised(arm, metric + UNTRAINED)
        short = heading.removeprefix("concept ")
        if not compact:
            cells.update({heading: trained, f"untrained {short}": untrained})
        elif metric in _IN_A_TERMINAL:
            pair = f"{number(trained.value, digits=2)} ({number(untrained.value, digits=2)})"
            cells[f"{short} (untrained)"] = Number(MISSING if trained.value is None else pair, trained.value)
    return cells


def as_text(content: TextTable) -> str:
    print_table(content, text := io.StringIO())
    return text.getvalue().strip("\n")


def print_table(content: TextTable, file: TextIO | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for position, heading in enumerate(content.header):
        width = max(_NARROWEST_HEADING, *(len(row[position]) for row in content.rows))
        lines = textwrap.fill(heading, width, break_long_words=False)
        table.add_column(Text(lines), justify="right" if position else "left", overflow="fold")
    for row in content.rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console(file=file, force_jupyter=False, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(f"\n{content.title}\n", soft_wrap=True)
    console.print(table)
    if content.notes:
        console.print("\n" + "\n".join(content.notes), soft_wrap=True)
