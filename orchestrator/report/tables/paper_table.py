"""The table for a paper: chosen arms and columns in booktabs, with intervals, and the best in bold."""

from collections.abc import Sequence
from dataclasses import dataclass

from datagen.common.errors import UserError, suggest
from orchestrator.report.content.blocks import Number, TextTable, chance, kept_bytes, margin, number
from orchestrator.report.content.glossary import ACCURACY, COUNTS, TERMS, metric_of, title_of
from orchestrator.report.results.study import Study
from orchestrator.report.tables.bold import SHORT_CAPTION, bold_arms
from orchestrator.report.tables.files import as_latex
from orchestrator.report.tables.summary import KEPT, own_metrics, results_table
from orchestrator.run_folder.results_json import ArmResults, Arms
from trainables.evaluation.sheet import LOWER_IS_BETTER

_USUAL = (ACCURACY, "avg_forgetting")
_KEPT_BYTES = "kept_bytes"


@dataclass(frozen=True)
class TableOptions:
    """The flags of `report --table`."""

    columns: Sequence[str]
    arms: Sequence[str]
    labels: Sequence[str]
    percent: bool


def paper_table(study: Study, options: TableOptions) -> bytes:
    labels = dict(_label(text, study.arms) for text in options.labels)
    arms = _chosen_arms(study.arms, options.arms)
    results = study.among(list(arms)) if options.arms else study.results
    defined = _defined_metrics(arms)
    header, columns, best = ["Method"], [], set()
    for position, word in enumerate(_column_words(options.columns, arms, defined), 1):
        metric, title, lowest = _column(word, defined, arms)
        scale, digits = _scale_and_digits(metric, options.percent)
        cells = [_cell(arm, metric_of(metric, arm), scale, digits) for arm in arms.values()]
        header.append(f"{title} (%)" if scale == 100 else title)
        columns.append(cells)
        if lowest is not None:
            bold = bold_arms(results, metric, lowest)
            best |= {(row, position) for row, name in enumerate(arms) if name in bold}
    rows = [[labels.get(name, name), *cells] for name, *cells in zip(arms, *columns, strict=True)]
    whole = results_table(results)
    title = whole.title.partition(", mean ±")[0]
    table = TextTable(
        "paper", title, header, rows, whole.notes, frozenset(best), legend=_legend(columns, bool(best))
    )
    return as_latex(table, booktabs=True)


def _legend(columns: Sequence[Sequence[Number]], has_bold: bool) -> list[str]:
    spread = [cell for cells in columns for cell in cells if cell.std is not None]
    lines = {
        "±: 95% interval over test images and seeds.": any("†" not in cell for cell in spread),
        "†: standard deviation over runs, without test error.": any("†" in cell for cell in spread),
        SHORT_CAPTION: has_bold,
    }
    return [line for line, applies in lines.items() if applies]


def _chosen_arms(every: Arms, names: Sequence[str]) -> Arms:
    for name in names:
        if name not in every:
            raise UserError(f"--arm: there is no arm {name!r}. {suggest(name, every)}")
    return {name: every[name] for name in names or every}


def _defined_metrics(arms: Arms) -> list[str]:
    defined = [m for arm in arms.values() for m, entry in arm.summary.items() if entry.mean is not None]
    if not defined:
        raise UserError("No arm has a final run yet, so there is no table. Let the sweep finish.")
    return [ACCURACY, *dict.fromkeys(defined)]


def _column_words(given: Sequence[str], arms: Arms, defined: Sequence[str]) -> list[str]:
    asked = [word.strip() for text in given for word in text.split(",") if word.strip()]
    return asked or [metric for metric in (*_USUAL, *own_metrics(arms)) if metric in defined]


def _scale_and_digits(metric: str, percent: bool) -> tuple[int, int]:
    if metric.startswith((*COUNTS, _KEPT_BYTES)):
        return 1, 1
    return (100, 1) if percent else (1, 3)


def _label(text: str, arms: Arms) -> tuple[str, str]:
    """An arm's name may itself hold a `=`."""
    if not (name := max((name for name in arms if text.startswith(f"{name}=")), key=len, default=None)):
        raise UserError(f"--label {text}: write ARM=TEXT. {suggest(text.partition('=')[0], arms)}")
    return name, text.removeprefix(f"{name}=")


def _column(word: str, defined: Sequence[str], arms: Arms) -> tuple[str, str, bool | None]:
    """From `METRIC[:min|:max][=TITLE]`: the metric, its heading, and whether the lowest is best, if known."""
    chosen, _, title = word.partition("=")
    name, _, direction = chosen.strip().partition(":")
    of_users = own_metrics(arms)
    ours = {key: term.title for key, term in TERMS.items() if key not in of_users}
    ours |= {ACCURACY: ACCURACY, _KEPT_BYTES: KEPT}
    titled = (key for key, usual in ours.items() if usual.lower() == name.lower())
    metric = name if name in of_users else next(titled, name)
    if metric not in (known := [*defined, "chance", _KEPT_BYTES]):
        raise UserError(f"--columns: no arm has a value of {name!r}. {suggest(name, known)}")
    if direction not in ("", "min", "max"):
        raise UserError(f"--columns {word}: after the colon, write min or max.")
    lowest = metric in LOWER_IS_BETTER if metric in ours else None
    if direction:
        lowest = direction == "min"
    usual = ours.get(metric, metric.replace("_", " "))
    if metric in ours.keys() & TERMS.keys():
        usual = title_of(metric, arms.values())
    return metric, title.strip() or usual[0].upper() + usual[1:], lowest


def _cell(arm: ArmResults, metric: str, scale: int, digits: int) -> Number:
    """Where there is no interval, ± is the runs' spread, and marked."""
    if metric == _KEPT_BYTES and metric not in arm.summary:
        return kept_bytes(arm)
    summary = arm.summary.get(metric)
    if (mean := chance(arm) if metric == "chance" and not summary else arm.mean(metric)) is None:
        return number(None)
    if (reach := margin(arm, metric)) is not None:
        return number(scale * mean, scale * reach, digits)
    if not (summary and summary.std):
        return number(scale * mean, None, digits)
    plain = number(scale * mean, scale * summary.std, digits)
    return Number(f"{plain}†", plain.value, plain.std)
