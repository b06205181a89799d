"""Scores after the last task: every arm's, the differences between arms, and trained against untrained."""

from dataclasses import replace

from orchestrator.report.content.blocks import (
    Block,
    Fold,
    Picture,
    Pictures,
    TextTable,
    chance,
    number,
    summarised,
)
from orchestrator.report.content.glossary import TERMS, title_of
from orchestrator.report.figures.canvas import picture
from orchestrator.report.figures.plots import dot_plot
from orchestrator.report.results.pairs import ALL_PAIRS_UP_TO, comparable_groups
from orchestrator.report.results.study import Study
from orchestrator.report.tables.costs import costs_table
from orchestrator.report.tables.summary import own_metrics, results_table
from orchestrator.run_folder.data_card import ShownCard, card_rows
from orchestrator.run_folder.layout import safe_name
from orchestrator.run_folder.results_json import (
    ArmResults,
    Difference,
)
from trainables.evaluation.sheet import UNTRAINED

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
_PAGE_WIDTH = 140
"""The characters that fit across the page, in a window of 1,300 pixels."""
_DRAWN = (
    *(
        "concept_recovery",
        "concept_recovery_untaught",
        "concept_auc",
        "concept_auc_unseen",
        "concept_auc_within",
        "oracle_impurity",
        "concept_accuracy",
        "concept_accuracy_held_out",
    ),
    *("tas", "tas_published", "gcas", "diag_s"),
)


def data_read(study: Study) -> list[Block]:
    """A card for each data set."""
    users: dict[str, dict[str, ShownCard]] = {}
    for name, arm in study.arms.items():
        if card := _card(arm):
            users.setdefault(arm.data, {})[name] = card
    return [
        TextTable(
            f"data-{place}" if place > 1 else "data",
            ", ".join(cards) if len(users) > 1 else "",
            ["what", "was read"],
            [list(row) for row in card_rows(list(cards.values()))],
        )
        for place, cards in enumerate(users.values(), 1)
    ]


def _card(arm: ArmResults) -> ShownCard | None:
    """With as many concepts as the final runs counted, once there are any."""
    card, known = arm.data_card, arm.seeds[0].concepts_known if arm.seeds else None
    if not (card and card.concepts and known):
        return card
    return card.model_copy(update={"concepts": card.concepts.model_copy(update={"total": known[-1]})})


def overview(study: Study) -> list[Block]:
    found: list[Block] = [replace(results_table(study.results, compact=False), most_characters=_PAGE_WIDTH)]
    if study.scored:
        found.append(Pictures([_accuracies(study)], wide=True))
    if (published := _published(study)).rows:
        found.append(Fold("Beside the paper's figures", [published]))
    if study.scored:
        found.append(Fold("Every metric, and why some are undefined", [_everything(study)]))
    return found


def _accuracies(study: Study) -> Picture:
    rows = {
        name: (style, _values(arm, arm.headline), (), arm.published(arm.headline))
        for style, (name, arm) in enumerate(study.arms.items())
        if _values(arm, arm.headline)
    }
    chances = {chance(arm) for arm in study.scored.values()}
    axes = dot_plot(rows, "accuracy", "mean", chances.pop() if len(chances) == 1 else None)
    return picture(axes, "accuracy", "Accuracy of every arm", "Each tick is a seed.")


def _published(study: Study) -> TextTable:
    rows, notes = [], []
    for name, arm in study.scored.items():
        for metric in (metric for metric in TERMS if arm.published(metric) is not None):
            assert arm.paper
            ours, untrained = _with_twin(arm, metric)
            theirs = number(arm.published(metric), arm.published(f"{metric}_std"), digits=2)
            rows.append([name, title_of(metric, [arm]), ours, theirs, untrained])
            notes.append(arm.paper.source)
    header = ["arm", "metric", "ours", "paper", "untrained"]
    return TextTable("paper", "Our figures and the paper's", header, rows, list(dict.fromkeys(notes)))


def _everything(study: Study) -> TextTable:
    rows = [
        [name, metric, *_with_twin(arm, metric), number(entry.n, digits=0), _why_undefined(arm, metric)]
        for name, arm in study.scored.items()
        for metric, entry in arm.summary.items()
        if not metric.endswith(UNTRAINED)
    ]
    title = "Mean ± standard deviation over the seeds where a metric is defined"
    return TextTable(
        "metrics", title, ["arm", "metric", "mean", "untrained", "seeds", "undefined because"], rows
    )


def _why_undefined(arm: ArmResults, metric: str) -> str:
    reasons = []
    for seed in arm.seeds:
        reason, control = seed.undefined.get(metric), seed.undefined.get(metric + UNTRAINED)
        reasons += [reason, f"untrained: {control}" if control and control != reason else None]
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def _with_twin(arm: ArmResults, metric: str) -> tuple[str, str]:
    return summarised(arm, metric), summarised(arm, metric + UNTRAINED)


def differences(study: Study) -> list[Block]:
    folds: list[Block] = []
    for metric in (*_METRICS, *own_metrics(study.arms)):
        rows = [
            [
                pair.arm,
                pair.versus,
                *_difference_cells(pair.metrics[metric]),
                ", ".join(pair.differ_in),
            ]
            for pair in study.results.comparisons
            if metric in pair.metrics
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


def _difference_cells(entry: Difference) -> list[str]:
    low, high = entry.interval or entry.sample_interval or (None, None)
    if low is None or high is None:
        verdict = entry.reason or ""
    else:
        verdict = "includes zero" if entry.includes_zero or low <= 0 <= high else "excludes zero"
        if entry.n == 1:
            verdict += ", for this seed alone"
        elif entry.covers == ["seeds"]:
            verdict += ", over seeds alone"
    return [number(entry.difference), number(low), number(high), number(entry.n, digits=0), verdict]


def concept_scores(study: Study) -> list[Block]:
    """Each concept metric beside its value for an untrained head. With TAS, this is the CEM paper's Figure 2."""
    pictures = [figure for metric in _DRAWN if (figure := _figure(study, metric))]
    if not pictures:
        return []
    rows = [
        [name, TERMS[metric].title, *_with_twin(arm, metric), *_difference_cells(gain)]
        for metric in TERMS
        for name, arm in study.scored.items()
        if (gain := arm.above_untrained.get(metric))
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
        name: (style, values, _values(arm, metric + UNTRAINED), arm.published(metric))
        for style, (name, arm) in enumerate(study.arms.items())
        if (values := _values(arm, metric))
    }
    title, meaning = TERMS[metric]
    return picture(dot_plot(rows, title), f"score-{metric}", title, meaning) if rows else None


def _values(arm: ArmResults, metric: str) -> list[float]:
    return [value for seed in arm.seeds if (value := seed.metrics.get(metric)) is not None]


def costs(study: Study) -> list[Block]:
    return [costs_table(study.scored)] if study.scored else []
