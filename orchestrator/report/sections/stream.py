"""Metrics after each task (the first paper's Figure 3), MC²'s per-experience tables, and accuracy matrices."""

from typing import Any

import numpy as np

from orchestrator.report.canvas import picture
from orchestrator.report.glossary import TERMS
from orchestrator.report.page import Block, Fold, Picture, Pictures
from orchestrator.report.plots import Line, heatmap, line_plot, mean_and_spread
from orchestrator.report.study import Arms, Study
from orchestrator.report.text_table import TextTable, number
from trainables.metrics.sheet import UNTRAINED
from trainables.training.scenarios import SCENARIOS, Scenario

_DRAWN = (
    *("avg_accuracy", "avg_forgetting", "concept_recovery", "concept_auc", "concept_auc_unseen"),
    *("tas", "tas_published", "diag_s"),
)


def along_the_stream(study: Study) -> list[Block]:
    if not study.scored:
        return []
    found: list[Block] = [
        "Lines are means over seeds, and bands are one standard deviation. A diamond is an arm that learned "
        "all tasks at once."
    ]
    matrices: list[Picture] = []
    for suffix, arms in study.streams():
        matrices += _matrices(arms, suffix)
        figures = (_curves(study, arms, metric, suffix) for metric in _DRAWN)
        found.append(Pictures(list(filter(None, figures))))
        if _scenario(arms).outputs_grow:
            found += _per_experience(arms, suffix)
        else:
            found.append(Fold("The tasks", [_tasks(arms, suffix)]))
    lead = "Each row is the model after one task, and each column its accuracy on one task. Means over seeds."
    return [*found, Fold("Accuracy matrices", [lead, Pictures(matrices)], open=True)]


def _scenario(arms: Arms) -> Scenario:
    return SCENARIOS[next(iter(arms.values()))["kind"]]


def _curves(study: Study, arms: Arms, metric: str, suffix: str) -> Picture | None:
    lines = []
    unit, first = _scenario(arms).step
    for name, arm in arms.items():
        trained, untrained = (
            [seed["curves"][key] for seed in arm["seeds"] if key in seed["curves"]]
            for key in (metric, metric + UNTRAINED)
        )
        if trained:
            end, style = first + len(arm["tasks"]), list(study.arms).index(name)
            lines.append(Line(name, range(end - len(trained[0]), end), trained, style, untrained))
    if not lines:
        return None
    title, meaning = TERMS[metric]
    return picture(line_plot(lines, f"after {unit}", title), f"stream-{metric}{suffix}", title, meaning)


def _tasks(arms: Arms, suffix: str) -> TextTable:
    """Each task's name, and each arm's last accuracy on it."""
    last = [_cells([seed["accuracy_matrix"][-1] for seed in arm["seeds"]]) for arm in arms.values()]
    rows = [
        [number(task, digits=0), ", ".join(names), *(cells[task] for cells in last)]
        for task, names in enumerate(next(iter(arms.values()))["tasks"])
    ]
    return TextTable(f"tasks{suffix}", "Accuracy on each task at the end", ["task", "name", *arms], rows)


def _per_experience(arms: Arms, suffix: str) -> list[Block]:
    """The two halves of Tables A7 to A9 of MC²."""
    accuracy, forgetting = [], []
    count = len(next(iter(arms.values()))["tasks"])
    for name, arm in arms.items():
        cells = _cells([seed["curves"]["avg_accuracy"] for seed in arm["seeds"]])
        accuracy.append([name, *[number(None)] * (count - len(cells)), *cells])
        if len(cells) > 1:
            matrices = np.array([seed["accuracy_matrix"] for seed in arm["seeds"]], float)
            forgetting.append([name, *_cells((matrices.diagonal(0, 1, 2) - matrices[:, -1])[:, :-1])])
    header = ["arm", *(f"experience {step + 1}" for step in range(count))]
    after = "Average accuracy after each experience"
    fall = "Forgetting of each experience: its accuracy when learned, minus its accuracy at the end"
    tables: list[Block] = [TextTable(f"experience-accuracy{suffix}", after, header, accuracy)]
    if forgetting:
        tables.append(TextTable(f"experience-forgetting{suffix}", fall, header[:-1], forgetting))
    return tables


def _cells(seeds: Any) -> list[str]:
    return [
        number(float(mean), None if np.isnan(spread) else float(spread))
        for mean, spread in zip(*mean_and_spread(seeds), strict=True)
    ]


def _matrices(arms: Arms, suffix: str) -> list[Picture]:
    """All on one colour scale. The joint arms, which have one row each, share a figure."""
    unit, first = _scenario(arms).step
    means = {n: mean_and_spread([s["accuracy_matrix"] for s in arm["seeds"]])[0] for n, arm in arms.items()}
    limits = (min(0.5, np.floor(10 * min(np.nanmin(values) for values in means.values())) / 10), 1.0)
    joint = {name: means.pop(name)[0] for name, arm in arms.items() if arm["setting"] == "joint"}
    columns = (f"accuracy on {unit}", None)
    pictures = [
        picture(heatmap(values, columns, (f"after {unit}", None), limits, first), f"accuracy-{name}", name)
        for name, values in means.items()
    ]
    if joint:
        axes = heatmap(list(joint.values()), columns, ("", list(joint)), limits, first)
        pictures.append(picture(axes, f"joint-accuracy{suffix}", "Trained on all tasks at once"))
    return pictures
