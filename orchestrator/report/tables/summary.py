"""The results table: each arm's main figures, and the notes under them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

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
from orchestrator.report.tables.costs import KEPT
from orchestrator.report.tables.terminal import WIDTH
from orchestrator.run_folder.results_json import (
    ArmResults,
    Arms,
    ComparedArms,
)
from orchestrator.upgrade.faults import in_words
from trainables.evaluation.sheet import LOWER_IS_BETTER, UNTRAINED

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
    "base accuracy": "base_accuracy",
    "novel accuracy": "novel_accuracy",
    "harmonic mean": "harmonic_accuracy",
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
_LEADING = ("accuracy", "chance", "forgetting")
_MARGIN = "±95% is how far the accuracy's interval reaches, over the scored images and the seeds."


def results_table(results: ComparedArms, *, compact: bool = True) -> TextTable:
    """Each arm's main figures, and the paper's. `compact` puts a concept score and its control in one cell."""
    arms = results.arms
    of_users = own_metrics(arms)
    cells = [_row(name, arm, of_users, compact) for name, arm in arms.items()]
    header = _header(cells, arms, compact)
    rows = [[row[heading] for heading in header] for row in cells]
    shown = {heading: "before training" for heading in header if heading.startswith("untrained ")}
    notes = _notes(arms) + ([_MARGIN] if "±95%" in header else [])
    best = _best_cells(results, cells, header)
    return TextTable("results", _title(results), header, rows, notes, best, shown, best_caption=CAPTION)


def _row(name: str, arm: ArmResults, of_users: Sequence[str], compact: bool) -> dict[str, str]:
    """A cell for every heading. `of_users` are their metrics."""
    share = arm.seeds[0].memory.buffer_share if arm.seeds else None
    metrics = {heading: metric_of(column, arm) for heading, column in _COLUMNS.items()}
    if arm.headline == metrics[_OVER_TASKS]:
        metrics[_OVER_TASKS] = ""
    return {
        "arm": name,
        **{
            heading: summarised(arm, "" if metric in of_users else metric)
            for heading, metric in metrics.items()
        },
        "95% interval": MISSING if compact else _interval(arm),
        "±95%": number(margin(arm, arm.headline) if compact else None, digits=2),
        "chance": number(chance(arm)),
        **_concept_cells(arm, of_users, compact),
        **{_own_heading(metric): summarised(arm, metric) for metric in of_users},
        "samples replayed": Number(MISSING if share is None else f"{share:.0%}", share),
        KEPT: kept_bytes(arm),
        "seeds": number(len(arm.seeds) // arm.runs_a_seed, digits=0),
        "folds": number(arm.folds, digits=0),
        "paper": _published(name, arm)[0],
    }


def _own_heading(metric: str) -> str:
    return f"{metric} (yours)" if metric in (*_COLUMNS, *_OTHER_HEADINGS) else metric


def _interval(arm: ArmResults) -> str:
    """Of the accuracy, over the test images and the seeds."""
    ends = arm.intervals.get(arm.headline)
    return f"{ends[0]:.2f}–{ends[1]:.2f}" if ends else MISSING


def _published(name: str, arm: ArmResults) -> tuple[Number, list[str]]:
    """The paper's figure for the arm, and its footnote if there is one."""
    metric = next((each for each in ("avg_accuracy", *_BY_IMAGE) if arm.published(each) is not None), None)
    if not (arm.paper and metric):
        return number(None), []
    if metric == "avg_accuracy":
        figure = number(arm.published(metric), arm.published("avg_accuracy_std"), digits=2)
        which = "" if arm.headline == metric else f"The {_OVER_TASKS}: "
    else:
        figure, which = number(arm.published(metric)), f"The {title_of(metric, [arm])} beside {name}: "
    return Number(f"{figure} *", figure.value, figure.std), [f"* {which}{arm.paper.source}"]


def _header(cells: Sequence[dict[str, str]], arms: Arms, compact: bool) -> list[str]:
    """Without the columns that are empty, or that repeat another."""
    if not cells:
        return []
    left_out = {heading for heading in cells[0] if all(row[heading] == MISSING for row in cells)}
    if compact:
        left_out |= _not_in_a_terminal(cells)
    if not any(arm.shows_validation for arm in arms.values()):
        left_out.add("validation")
    is_imbalanced = any(arm.data_card and arm.data_card.is_imbalanced for arm in arms.values())
    if not is_imbalanced and _repeats(cells, "balanced accuracy", "accuracy"):
        left_out.add("balanced accuracy")
    return [heading for heading in cells[0] if heading not in left_out]


def _not_in_a_terminal(cells: Sequence[dict[str, str]]) -> set[str]:
    repeated = [_OVER_TASKS] if _repeats(cells, _OVER_TASKS, "accuracy") else []
    return {"calibration error", "samples replayed", *repeated}


def _best_cells(
    results: ComparedArms, cells: Sequence[dict[str, str]], header: Sequence[str]
) -> frozenset[tuple[int, int]]:
    """The row and column of each column's best figures, and of the names of the most accurate arms."""
    metrics, best = {"arm": ACCURACY} | _COLUMNS | _CONCEPT_COLUMNS, set()
    for column, heading in enumerate(header):
        if metric := metrics.get(heading):
            bold = bold_arms(results, metric, metric in LOWER_IS_BETTER)
            shown = ((at, row["arm"]) for at, row in enumerate(cells) if row[heading] != MISSING)
            best |= {(row, column) for row, name in shown if name in bold}
    return frozenset(best)


def _scored_on(split: str, arms: Arms) -> list[str]:
    return [name for name, arm in arms.items() if arm.evaluated_on == split]


def _title(results: ComparedArms) -> str:
    arms = results.arms
    split = "validation" if _scored_on("val", arms) and not _scored_on("test", arms) else "test"
    return f"{results.experiment}: {split} results, mean ± standard deviation over seeds"


def _notes(arms: Arms) -> list[str]:
    """Each once, with the footnotes first."""
    notes = [note for name, arm in arms.items() for note in _arm_notes(name, arm)] + _cautions(arms)
    if on_val := _scored_on("val", arms):
        which = ", ".join(on_val) if _scored_on("test", arms) else "All arms"
        notes.append(
            f"{which}: scored on validation data, which also chose the configs. These are no test results."
        )
    return sorted(dict.fromkeys(notes), key=lambda note: not note.startswith("*"))


def _arm_notes(name: str, arm: ArmResults) -> list[str]:
    notes = [*_published(name, arm)[1], *arm.notes]
    if arm.outdated:
        notes.insert(0, f"{in_words(name, arm.outdated)} Its sweep with --redo search computes it again.")
    notes += [f"{name}, seed {seed.seed}: {seed.cause}" for seed in arm.failed_seeds]
    if not arm.finished:
        notes.append(f"{name} has not finished.")
    elif arm.best_config is None:
        notes.append(f"Every trial of {name} failed.")
    return notes


def row_in_words(name: str, arm: ArmResults) -> str:
    """An arm's accuracy, and as many more of its figures as fit in one line."""
    table = results_table(ComparedArms(experiment=name, arms={name: arm}, comparisons=[]))
    cells = dict(zip(table.header[1:], table.rows[0][1:], strict=True))
    leading = {heading: cells[heading] for heading in _LEADING if heading in cells}
    # The paper's figure would need its footnote.
    figures = [f"{heading} {cell}" for heading, cell in (leading | cells).items() if heading != "paper"]
    start = f"result: {name} on {'validation' if arm.evaluated_on == 'val' else 'test'} data: "
    while len(start + ", ".join(figures)) > WIDTH and len(figures) > 1:
        figures.pop()
    return start + ", ".join(figures)


def _repeats(cells: Sequence[Mapping[str, Any]], heading: str, other: str) -> bool:
    """Whether the column `heading` adds nothing to the column `other`."""
    pairs = ((row[heading].value, row[other].value) for row in cells)
    return all(value is None or abs(value - beside) < 1e-9 for value, beside in pairs)


def own_metrics(arms: Arms) -> list[str]:
    return list(dict.fromkeys(metric for arm in arms.values() for metric in arm.own_metrics))


def _cautions(arms: Arms) -> list[str]:
    """Arms that show nothing, and arms whose figures are not for the same problem."""
    notes = [note for name, arm in arms.items() if (note := _without_rules(name, arm))]
    gains = {name: gain for name, arm in arms.items() if (gain := arm.above_chance)}
    if weak := [name for name, gain in gains.items() if gain.includes_zero or gain.difference < 0]:
        notes.append(
            f"Not shown to beat chance (the best score without looking at the image): {', '.join(weak)}. "
            "Their 95% intervals reach it. More seeds or test images would narrow them."
        )
    return notes + _unlike_arms(arms)


def _without_rules(name: str, arm: ArmResults) -> str | None:
    by_seed = [seed.rules for seed in arm.seeds if seed.rules]
    doubts = [
        Counter(rule.verdict or "no rule that fits" for rule in rules if not rule.fits) for rules in by_seed
    ]
    unit, parts = "tasks" if arm.kind == "binary" else "classes", []
    for verdict in sorted(set().union(*doubts)):
        least, most = (extreme(counts[verdict] for counts in doubts) for extreme in (min, max))
        amount = str(most) if least == most else f"{least} to {most}"
        parts.append(f"{verdict} for {amount} of its {len(by_seed[0])} {unit}")
    return f"{name}: {'; '.join(parts)}." if parts else None


def _unlike_arms(arms: Arms) -> list[str]:
    scored = [(name, arm) for name, arm in arms.items() if arm.seeds]
    words = {"data": "different data", "order": "a different order", "experiences": "different experiences"}
    unlike: dict[str, list[str]] = {}
    for name, arm in scored[1:]:
        if found := differences(scored[0][1], arm):
            unlike.setdefault(" and ".join(words[each] for each in found), []).append(name)
    return [
        f"Compared with {scored[0][0]}, these have {what}: {', '.join(names)}."
        for what, names in unlike.items()
    ]


def _concept_cells(arm: ArmResults, of_users: Sequence[str], compact: bool) -> dict[str, str]:
    cells: dict[str, str] = {}
    for heading, metric in _CONCEPT_COLUMNS.items():
        if metric in of_users:
            continue
        trained, untrained = summarised(arm, metric), summarised(arm, metric + UNTRAINED)
        short = heading.removeprefix("concept ")
        if not compact:
            cells.update({heading: trained, f"untrained {short}": untrained})
        elif metric in _IN_A_TERMINAL:
            pair = f"{number(trained.value, digits=2)} ({number(untrained.value, digits=2)})"
            cells[f"{short} (untrained)"] = Number(MISSING if trained.value is None else pair, trained.value)
    return cells
