"""The results table beside the paper's figures, and every metric of every arm."""

from orchestrator.report.glossary import TERMS
from orchestrator.report.page import Block, Fold
from orchestrator.report.study import Study
from orchestrator.report.summary import results_table
from orchestrator.report.text_table import TextTable, number, summarised
from trainables.metrics.sheet import UNTRAINED


def blocks(study: Study) -> list[Block]:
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
            theirs = number(paper[metric], paper.get(f"{metric}_std"), digits=2)
            rows.append(
                [
                    name,
                    TERMS[metric].title,
                    summarised(arm, metric),
                    theirs,
                    summarised(arm, metric + UNTRAINED),
                ]
            )
            notes.append(paper["source"])
    header = ["arm", "metric", "ours", "paper", "untrained"]
    return TextTable("paper", "Our figures and the paper's", header, rows, list(dict.fromkeys(notes)))


def _everything(study: Study) -> TextTable:
    rows = []
    for name, arm in study.scored.items():
        for metric in (metric for metric in arm["summary"] if not metric.endswith(UNTRAINED)):
            reasons = [
                prefix + reason
                for seed in arm["seeds"]
                for prefix, key in (("", metric), ("untrained: ", metric + UNTRAINED))
                if (reason := seed["undefined"].get(key))
                and not (prefix and reason == seed["undefined"].get(metric))
            ]
            rows.append(
                [
                    *(name, metric, summarised(arm, metric), summarised(arm, metric + UNTRAINED)),
                    number(arm["summary"][metric]["n"], digits=0),
                    "; ".join(dict.fromkeys(reasons)),
                ]
            )
    header = ["arm", "metric", "mean", "untrained", "seeds", "undefined because"]
    return TextTable(
        "metrics", "Mean ± standard deviation over the seeds where a metric is defined", header, rows
    )
