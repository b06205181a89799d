"""The table for a paper: chosen arms and columns in booktabs, with intervals, and the best in bold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from datagen.common.errors import UserError, suggest
from orchestrator.report.content.blocks import Latex, Number, TextTable, chance, margin, number
from orchestrator.report.content.glossary import ACCURACY, COUNTS, TERMS, metric_of, title_of
from orchestrator.report.results.protocols import Group, by_protocol
from orchestrator.report.results.study import Study
from orchestrator.report.tables.bold import SHORT_CAPTION, bold_arms, rivals
from orchestrator.report.tables.costs import COSTS, unequal_budgets
from orchestrator.report.tables.files import as_latex, latex_text
from orchestrator.report.tables.labels import read_labels
from orchestrator.report.tables.summary import own_metrics, results_table
from orchestrator.run_folder.results_json import ArmResults, Arms, ComparedArms
from trainables.evaluation.sheet import LOWER_IS_BETTER

_USUAL = (ACCURACY, "avg_forgetting")
_FEW_SHOT = ("base_accuracy", "novel_accuracy", "harmonic_accuracy")
_ALL_COSTS = "costs"
_Layout = list[tuple[str, list[str]]]
"""Each row's label, and its arm in each group of columns, which may be none."""


@dataclass(frozen=True)
class TableOptions:
    """The flags of `report --table`."""

    columns: Sequence[str] = ()
    arms: Sequence[str] = ()
    labels: Sequence[str] = ()
    percent: bool = False
    latex_labels: Sequence[str] = ()
    grouped: bool = False
    std: bool = False

    def check_serves(self, table: Path | None, figure: Path | None) -> None:
        if not table and self != (
            TableOptions(arms=self.arms, labels=self.labels) if figure else TableOptions()
        ):
            raise UserError(
                "Flags such as --columns, --arm and --label shape a table. Name its file with --table."
            )
        if figure and figure.suffix.lower() != ".pdf":
            raise UserError(f"--figure writes a PDF. End {figure} in .pdf.")


class _Column(NamedTuple):
    metric: str
    title: str
    lowest: bool | None
    """Whether the lowest value is best, if that is known."""


def chosen_groups(study: Study, options: TableOptions) -> tuple[list[Group], dict[str, str]]:
    """The arms that the flags choose, by protocol, and the labels by name."""
    groups = by_protocol(study, _chosen_arms(study.arms, options.arms))
    rows = [row for group in groups for row in group.rows.values()]
    metrics = [*_defined_metrics(study.arms), "chance", *COSTS]
    names = dict.fromkeys([*study.arms, *rows, *(group.title for group in groups), *metrics])
    return groups, read_labels(options.labels, options.latex_labels, names)


def paper_table(study: Study, options: TableOptions) -> bytes:
    arms, (groups, labels) = _chosen_arms(study.arms, options.arms), chosen_groups(study, options)
    results = study.among(list(arms)) if options.arms else study.results
    defined = _defined_metrics(arms)
    columns = [_column(word, defined, arms) for word in _column_words(options.columns, arms, defined)]
    layout = _by_method(groups, labels) if options.grouped else _by_arm(arms, groups, labels)
    rows, best = _body(layout, columns, results, options)
    whole = results_table(results)
    legend = _legend([cell for cells in rows for cell in cells[1:]], bool(best), options.std)
    table = TextTable(
        "paper",
        whole.title.partition(", mean ±")[0],
        ["Method", *(_heading(column, labels, options) for column in columns * len(layout[0][1]))],
        rows,
        whole.notes,
        frozenset(best),
        legend=legend + unequal_budgets([arms[name] for name in group.rows] for group in groups),
        groups=[labels.get(group.title, group.title) for group in groups] if options.grouped else (),
    )
    return as_latex(table, booktabs=True)


def _body(
    layout: _Layout, columns: Sequence[_Column], results: ComparedArms, options: TableOptions
) -> tuple[list[list[str]], set[tuple[int, int]]]:
    """The rows, and the places of the bold cells."""
    bold, rows, best = {column: _bold(results, column) for column in columns}, [], set()
    for row, (label, names) in enumerate(layout):
        places = list(product(names, columns))
        rows.append([label, *(_cell(results.arms.get(name), column, options) for name, column in places)])
        best |= {(row, at) for at, (name, column) in enumerate(places, 1) if name in bold[column]}
    return rows, best


def _by_arm(arms: Arms, groups: Sequence[Group], labels: Mapping[str, str]) -> _Layout:
    rows = {name: row for group in groups for name, row in group.rows.items()}
    return [(labels.get(name) or labels.get(rows.get(name, name), name), [name]) for name in arms]


def _by_method(groups: Sequence[Group], labels: Mapping[str, str]) -> _Layout:
    """Arms with one label share a row."""
    rows: dict[str, list[str]] = {}
    for at, group in enumerate(groups):
        for name, row in group.rows.items():
            by_group = rows.setdefault(label := labels.get(name) or labels.get(row, row), [""] * len(groups))
            if by_group[at]:
                raise UserError(
                    f"{by_group[at]} and {name} would both be {label} under {group.title}. Give one a --label of "
                    "its own, or choose the arms with --arm."
                )
            by_group[at] = name
    return list(rows.items())


def _heading(column: _Column, labels: Mapping[str, str], options: TableOptions) -> str:
    title = labels.get(column.metric, column.title)
    is_percent = _scale_and_digits(column.metric, options.percent)[0] == 100
    return Latex(latex_text(title) + r" (\%)") if is_percent else title


def _bold(results: ComparedArms, column: _Column) -> set[str]:
    if column.lowest is None:
        return set()
    if not _is_cost(column.metric, results.arms.values()):
        return bold_arms(results, column.metric, column.lowest)
    bold = set()
    for names in rivals(results.arms):
        found = {name: COSTS[column.metric].cell(results.arms[name]).value for name in names}
        if len(values := [value for value in found.values() if value is not None]) > 1:
            bold |= {name for name in names if found[name] == (min if column.lowest else max)(values)}
    return bold


def _is_cost(metric: str, arms: Iterable[ArmResults]) -> bool:
    """A user's metric may have the same name."""
    return metric in COSTS and not any(metric in arm.summary for arm in arms)


def _legend(cells: Sequence[str], has_bold: bool, std: bool) -> list[str]:
    spread = [cell for cell in cells if isinstance(cell, Number) and cell.std is not None]
    plain = (
        "standard deviation over runs, without test error."
        if std
        else "95% interval over test images and seeds."
    )
    lines = {
        f"±: {plain}": any("†" not in cell for cell in spread),
        "†: standard deviation over runs, without test error.": any("†" in cell for cell in spread),
        SHORT_CAPTION: has_bold,
    }
    return [line for line, applies in lines.items() if applies]


def _chosen_arms(every: Arms, names: Sequence[str]) -> Arms:
    """With several runs, a name without its run stands for that arm in each."""
    chosen: Arms = {}
    for name in names or every:
        if not (found := [name] if name in every else [each for each in every if each.endswith(f"/{name}")]):
            raise UserError(f"--arm: there is no arm {name!r}. {suggest(name, every)}")
        chosen |= {each: every[each] for each in found}
    return chosen


def _defined_metrics(arms: Arms) -> list[str]:
    defined = [m for arm in arms.values() for m, entry in arm.summary.items() if entry.mean is not None]
    if not defined:
        raise UserError("No arm has a final run yet, so there is no table. Let the sweep finish.")
    return [ACCURACY, *dict.fromkeys(defined)]


def _column_words(given: Sequence[str], arms: Arms, defined: Sequence[str]) -> list[str]:
    asked = [word.strip() for text in given for word in text.split(",") if word.strip()]
    if _ALL_COSTS not in defined:
        asked = [each for word in asked for each in (COSTS if word == _ALL_COSTS else [word])]
    return asked or [metric for metric in (*_USUAL, *_FEW_SHOT, *own_metrics(arms)) if metric in defined]


def _scale_and_digits(metric: str, percent: bool) -> tuple[int, int]:
    if metric.startswith(COUNTS) or metric in COSTS:
        return 1, 1
    return (100, 1) if percent else (1, 3)


def _column(word: str, defined: Sequence[str], arms: Arms) -> _Column:
    """From `METRIC[:min|:max][=TITLE]`."""
    chosen, _, title = word.partition("=")
    name, _, direction = chosen.strip().partition(":")
    of_users = own_metrics(arms)
    ours = {key: term.title for key, term in TERMS.items() if key not in of_users}
    ours |= {ACCURACY: ACCURACY, **{key: cost.title for key, cost in COSTS.items() if key not in of_users}}
    titled = (key for key, usual in ours.items() if usual.lower() == name.lower())
    metric = name if name in of_users else next(titled, name)
    if metric not in (known := [*defined, "chance", *COSTS]):
        raise UserError(f"--columns: no arm has a value of {name!r}. {suggest(name, known)}")
    if direction not in ("", "min", "max"):
        raise UserError(f"--columns {word}: after the colon, write min or max.")
    lowest = metric in LOWER_IS_BETTER if metric in ours and metric not in COSTS else None
    if direction:
        lowest = direction == "min"
    usual = ours.get(metric, metric.replace("_", " "))
    if metric in ours.keys() & TERMS.keys():
        usual = title_of(metric, arms.values())
    return _Column(metric, title.strip() or usual[0].upper() + usual[1:], lowest)


def _cell(arm: ArmResults | None, column: _Column, options: TableOptions) -> Number:
    """Where there is no interval, ± is the runs' spread, and marked."""
    if arm is None:
        return number(None)
    if _is_cost(column.metric, [arm]):
        return COSTS[column.metric].cell(arm)
    metric, (scale, digits) = metric_of(column.metric, arm), _scale_and_digits(column.metric, options.percent)
    summary = arm.summary.get(metric)
    if (mean := chance(arm) if metric == "chance" and not summary else arm.mean(metric)) is None:
        return number(None)
    if options.std:
        spread = summary.std if summary else None
        return number(scale * mean, None if spread is None else scale * spread, digits)
    if (reach := margin(arm, metric)) is not None:
        return number(scale * mean, scale * reach, digits)
    if not (summary and summary.std):
        return number(scale * mean, None, digits)
    plain = number(scale * mean, scale * summary.std, digits)
    return Number(f"{plain}†", plain.value, plain.std)
