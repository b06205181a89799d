"""Scores after the last task: every arm's, the differences between arms, and trained against untrained."""

from typing import Any

from orchestrator.plan.card import Card, card_rows
from orchestrator.report.content.blocks import Block, Fold, Picture, Pictures, TextTable, number, summarised
from orchestrator.report.content.glossary import TERMS, title_of
from orchestrator.report.figures.canvas import picture
from orchestrator.report.figures.plots import dot_plot
from orchestrator.report.results.pairs import ALL_PAIRS_UP_TO, comparable_groups
from orchestrator.report.results.study import Study
from orchestrator.report.tables.summary import own_metrics, results_table
from orchestrator.run_folder.layout import safe_name
from trainables.metrics.sheet import UNTRAINED

_DIFFERENCE_HEADER = ["difference", "95% from", "95% to", "seeds", "interval"]
_METRICS = (
    "last_accuracy",
    "avg_accuracy",
    "avg_incremental_accuracy",
    "avg_forgetting",
    "concept_recovery",
    "concept_auc",
    "tas",
)
_ROWS_IN_VIEW = 15
_DRAWN = (
    *(
        "concept_recovery",
        "concept_recovery_untaught",
        "concept_auc",
        "concept_auc_unseen",
        "concept_auc_within",
        "concept_accuracy",
        "concept_accuracy_held_out",
    ),
    *("tas", "tas_published", "gcas", "diag_s"),
)


def data_read(study: Study) -> list[Block]:
    """A card for each data set. Runs of format 1 have none until their sweep is given again."""
    users: dict[str, list[str]] = {}
    for name, arm in study.arms.items():
        if arm.get("data_card"):
            users.setdefault(arm["data"], []).append(name)
    return [
        TextTable(
            f"data-{place}" if place > 1 else "data",
            ", ".join(names) if len(users) > 1 else "",
            ["what", "was read"],
            [list(row) for row in card_rows([_card(study.arms[name]) for name in names])],
        )
        for place, names in enumerate(users.values(), 1)
    ]


def _card(arm: dict[str, Any]) -> Card:
    """A card of release 0.2 left out the concepts that no class has. The final runs counted them."""
    card, known = arm["data_card"], arm["seeds"] and arm["seeds"][0].get("concepts_known")
    return (
        {**card, "concepts": {**card["concepts"], "total": known[-1]}}
        if known and "concepts" in card
        else card
    )


def overview(study: Study) -> list[Block]:
    found: list[Block] = [results_table(study.results, compact=False)]
    if (published := _published(study)).rows:
        found.append(Fold("Beside the paper's figures", [published]))
    if study.scored:
        found.append(Fold("Every metric, and why some are undefined", [_everything(study)]))
    return found


def _published(study: Study) -> TextTable:
    rows, notes = [], []
    for name, arm in study.scored.items():
        paper = arm["paper"] or {}
        for metric in (metric for metric in TERMS if paper.get(metric) is not None):
            ours, untrained = _with_twin(arm, metric)
            theirs = number(paper[metric], paper.get(f"{metric}_std"), digits=2)
            rows.append([name, title_of(metric, [arm]), ours, theirs, untrained])
            notes.append(paper["source"])
    header = ["arm", "metric", "ours", "paper", "untrained"]
    return TextTable("paper", "Our figures and the paper's", header, rows, list(dict.fromkeys(notes)))


def _everything(study: Study) -> TextTable:
    rows = [
        [name, metric, *_with_twin(arm, metric), number(entry["n"], digits=0), _why_undefined(arm, metric)]
        for name, arm in study.scored.items()
        for metric, entry in arm["summary"].items()
        if not metric.endswith(UNTRAINED)
    ]
    title = "Mean ± standard deviation over the seeds where a metric is defined"
    return TextTable(
        "metrics", title, ["arm", "metric", "mean", "untrained", "seeds", "undefined because"], rows
    )


def _why_undefined(arm: dict[str, Any], metric: str) -> str:
    reasons = []
    for seed in arm["seeds"]:
        own, control = seed["undefined"].get(metric), seed["undefined"].get(metric + UNTRAINED)
        reasons += [own, f"untrained: {control}" if control and control != own else None]
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def _with_twin(arm: dict[str, Any], metric: str) -> tuple[str, str]:
    return summarised(arm, metric), summarised(arm, metric + UNTRAINED)


def differences(study: Study) -> list[Block]:
    folds: list[Block] = []
    for metric in (*_METRICS, *own_metrics(study.arms)):
        rows = [
            [
                pair["arm"],
                pair["versus"],
                *_difference_cells(pair["metrics"][metric]),
                ", ".join(pair["differ_in"]),
            ]
            for pair in study.results["comparisons"]
            if metric in pair["metrics"]
        ]
        if rows:
            title = f"Differences in {title_of(metric, study.scored.values())}"
            table = TextTable(
                safe_name(f"differences-{metric}"),
                "",
                ["arm", "minus", *_DIFFERENCE_HEADER, "also differ in"],
                rows,
            )
            folds.append(Fold(title, [table], open=not folds and len(rows) <= _ROWS_IN_VIEW))
    lead = (
        "Each difference has a 95% interval. Where that includes zero, these runs do not show which arm is better. "
        "For accuracies and forgetting it covers the draw of the scored images and that of the seeds, by a paired "
        "bootstrap. For concept metrics it covers the seeds alone. None is corrected for the number of comparisons."
    )
    if any(len(names) > ALL_PAIRS_UP_TO for names in comparable_groups(study.arms)):
        lead += f" Among over {ALL_PAIRS_UP_TO} arms, each is compared with the highest and the lowest."
    return [lead, *folds] if folds else []


def _difference_cells(entry: dict[str, Any]) -> list[str]:
    low, high = entry["interval"] or entry.get("sample_interval") or (None, None)
    if low is None or high is None:
        verdict = entry["reason"]
    else:
        verdict = "includes zero" if entry["includes_zero"] or low <= 0 <= high else "excludes zero"
        if entry["n"] == 1:
            verdict += ", for this seed alone"
        elif entry["covers"] == ["seeds"]:
            verdict += ", over seeds alone"
    return [number(entry["difference"]), number(low), number(high), number(entry["n"], digits=0), verdict]


def concept_scores(study: Study) -> list[Block]:
    """Each concept metric beside its value for an untrained head. With TAS, this is the CEM paper's Figure 2."""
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
        Fold("Trained minus untrained, for every concept metric", [table]),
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
