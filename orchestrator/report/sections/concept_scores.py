"""Each concept metric beside its value for an untrained head. With TAS, this is the first paper's Figure 2."""

from typing import Any

from orchestrator.report.canvas import picture
from orchestrator.report.glossary import TERMS
from orchestrator.report.page import Block, Fold, Picture, Pictures
from orchestrator.report.plots import dot_plot
from orchestrator.report.study import Study
from orchestrator.report.text_table import TextTable, summarised
from trainables.metrics.sheet import UNTRAINED

_DRAWN = (
    *("concept_recovery", "concept_recovery_untaught", "concept_auc", "concept_auc_unseen"),
    *("tas", "tas_published", "gcas", "diag_s"),
)


def concept_scores(study: Study) -> list[Block]:
    """Each concept metric beside its value for an untrained head. With TAS, this is the first paper's Figure 2."""
    pictures = [figure for metric in _DRAWN if (figure := _figure(study, metric))]
    if not pictures:
        return []
    rows = [
        [name, TERMS[metric].title, *_with_twin(arm, metric), *_difference_cells(gain)]
        for metric in TERMS
        for name, arm in study.scored.items()
        if (gain := arm["above_untrained"].get(metric))
    ]
    shown = {row[1] for row in rows}
    meanings = [f"{title}: {meaning}" for title, meaning in TERMS.values() if title in shown]
    header = ["arm", "metric", "trained", "untrained", *_DIFFERENCE_HEADER]
    table = TextTable("concepts", "", header, rows, meanings)
    return [
        "A head that was never trained already scores well on some of these. What training added is the "
        "distance from the hollow dot to the filled one. Each tick is a seed.",
        Pictures(pictures),
        Fold(
            "Trained minus untrained, for every concept metric",
            [table]
        ),
    ]


def _figure(study: Study, metric: str) -> Picture | None:
    rows = {
        name: (style, values, _values(arm, metric + UNTRAINED), (arm["paper"] or {}).get(metric))
        for style, (name, arm) in enumerate(study.arms.items())
        if (values := _values(arm, metric))
    }
    title, meaning = TERMS[metric]
    return picture(dot_plot(rows, title), f"score-{metric}", title, meaning) if rows else None


def _values(arm: dict[str, Any], metric: str) -> list[float]:
    return [value for seed in arm["seeds"] if (value := seed["metrics"].get(metric)) is not None]
