"""Differences between arms, paired by seed."""

from typing import Any

from orchestrator.report.glossary import TERMS
from orchestrator.report.page import Block, Fold
from orchestrator.report.study import Study
from orchestrator.report.text_table import TextTable, number

_DIFFERENCE_HEADER = ["difference", "95% from", "95% to", "seeds", "interval"]
_METRICS = ("avg_accuracy", "avg_forgetting", "concept_recovery", "concept_auc", "tas")
_ROWS_IN_VIEW = 15


def differences(study: Study) -> list[Block]:
    folds: list[Block] = []
    for metric in _METRICS:
        rows = [
            [pair["arm"], pair["versus"], *_difference_cells(pair["metrics"][metric])]
            for pair in study.results["comparisons"]
            if metric in pair["metrics"]
        ]
        if rows:
            title = f"Differences in {TERMS[metric].title}"
            table = TextTable(f"differences-{metric}", "", ["arm", "minus", *_DIFFERENCE_HEADER], rows)
            folds.append(Fold(title, [table], open=not folds and len(rows) <= _ROWS_IN_VIEW))
    lead = (
        "Each difference is paired by seed, with Student's 95% interval. Where the interval includes zero, "
        "these seeds do not show which arm is better. The intervals cover the seeds' chance alone, not that "
        "of the data, and are not corrected for the number of comparisons."
    )
    return [lead, *folds] if folds else []


def _difference_cells(entry: dict[str, Any]) -> list[str]:
    low, high = entry["interval"] or (None, None)
    verdict = entry.get("reason") or ("includes zero" if entry["includes_zero"] else "excludes zero")
    return [number(entry["difference"]), number(low), number(high), number(entry["n"], digits=0), verdict]
