"""The results table beside the paper's figures, and every metric of every arm."""

from orchestrator.report.glossary import TERMS
from orchestrator.report.page import Block, Fold
from orchestrator.report.study import Study
from orchestrator.report.summary import results_table
from orchestrator.report.text_table import TextTable, number, summarised
from trainables.metrics.sheet import UNTRAINED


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
            rows.append([name, TERMS[metric].title, ours, theirs, untrained])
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
    return TextTable("metrics", title, ["arm", "metric", "mean", "untrained", "seeds", "undefined because"], rows)


def _why_undefined(arm: dict[str, Any], metric: str) -> str:
    reasons = []
    for seed in arm["seeds"]:
        own, twin = seed["undefined"].get(metric), seed["undefined"].get(metric + UNTRAINED)
        reasons += [own, f"untrained: {twin}" if twin and twin != own else None]
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def _with_twin(arm: dict[str, Any], metric: str) -> tuple[str, str]:
    return summarised(arm, metric), summarised(arm, metric + UNTRAINED)
