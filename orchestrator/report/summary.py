"""The results table as rows of text, and on a terminal."""

from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

MISSING = "–"
_COLUMNS = {"accuracy": "avg_accuracy", "forgetting": "avg_forgetting", "probe": "probe_accuracy"}


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def mean_and_std(mean: float | None, std: float | None, digits: int = 3) -> str:
    if mean is None:
        return MISSING
    return f"{mean:.{digits}f}" + ("" if std is None else f" ± {std:.{digits}f}")


def summarised(arm: dict[str, Any], metric: str) -> str:
    entry = arm["summary"].get(metric, {})
    return mean_and_std(entry.get("mean"), entry.get("std"))


def results_table(results: dict[str, Any]) -> TextTable:
    """Accuracy and forgetting of each arm, beside the paper's accuracy."""
    arms = results["arms"]
    cells: list[dict[str, str]] = []
    notes = []
    for name, arm in arms.items():
        paper = arm["paper"] or {}
        published = mean_and_std(paper.get("avg_accuracy"), paper.get("avg_accuracy_std"), digits=2)
        share = arm["seeds"][0]["memory"]["buffer_share"] if arm["seeds"] else None
        cells.append(
            {
                "arm": name,
                **{heading: summarised(arm, metric) for heading, metric in _COLUMNS.items()},
                "past data held": MISSING if share is None else f"{share:.0%}",
                "seeds": str(len(arm["seeds"])),
                "paper": published if published == MISSING else f"{published} *",
            }
        )
        notes += [f"* {paper['source']}"] if published != MISSING else []
        notes += arm["notes"]
        notes += [f"{name}, seed {seed['seed']}: {seed['cause']}" for seed in arm["failed_seeds"]]
        if not arm["finished"]:
            notes.append(f"{name} has not finished.")
        elif arm["best_config"] is None:
            notes.append(f"Every trial of {name} failed.")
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
    header = [heading for heading in cells[0] if any(row[heading] != MISSING for row in cells)]
    return TextTable(title, header, [[row[heading] for heading in header] for row in cells], notes)


def print_table(content: TextTable) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, heading in enumerate(content.header):
        table.add_column(Text(heading), justify="right" if position else "left", overflow="fold")
    for row in content.rows:
        table.add_row(*map(Text, row))
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(f"\n{content.title}\n", soft_wrap=True)
    console.print(table)
    if content.notes:
        console.print("\n" + "\n".join(content.notes), soft_wrap=True)
